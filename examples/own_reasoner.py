"""A reasoner of your own: PyG's graph attention in the place of the EM layer. Its edges are drawn like ours."""

import sys

from torch_geometric.nn import GATv2Conv

import dialoggraph as dg


@dg.register("gat")
class GraphAttention(dg.nn.Reasoner):
    infers_edges = True

    def __init__(self, channels):
        super().__init__()
        self.conv = GATv2Conv(channels, channels, add_self_loops=False, residual=True)

    def forward(self, graph):
        x, (_, alpha) = self.conv(graph.x, graph.edge_index, return_attention_weights=True)
        return dg.nn.Inferred(state=x.index_select(0, dg.nn.query_nodes(graph)), alpha=alpha.T)


if __name__ == "__main__":
    out = sys.argv[1] if len(sys.argv) > 1 else "runs/gat"
    dialogs = [scene.dialog for scene in dg.data.make_scenes(200)]
    dg.check_model("plus", reasoner="gat")
    dg.train(dialogs[:160], out, reasoner="gat", small=True, word_size=16, hidden_size=32, epochs=4)
    result = dg.evaluate(out, dialogs[160:])
    print(result)
    dg.explain(out, dialogs[160:], out=f"{out}/structure.png")
