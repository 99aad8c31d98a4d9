"""A dialog round as PyG Data, and the model's three stages one by one."""

from torch.utils.data import DataLoader

import dialoggraph as dg
from dialoggraph.data import Tokenizer, make_scenes

corpus = dg.build_candidates(scene.dialog for scene in make_scenes(20))
model = dg.Model(dg.Model.Settings(word_size=16, hidden_size=32), Tokenizer.fit(corpus)).eval()

rounds = model.dataset(corpus)
print("round 3:", rounds[2])
print("observed:", rounds[2].observed.tolist())

batch = next(iter(DataLoader(rounds, batch_size=20, collate_fn=model.collator(corpus))))
graph = model.encode(batch)  # x, edge_index, observed and batch: any PyG layer can take it from here
inferred = model.infer(graph)
scores = model.score(graph, inferred, graph.candidates)
print(f"{len(batch.texts.tokens)} distinct texts serve {graph.num_nodes} nodes and {scores.numel()} candidates")
print("edge weights:", list(inferred.alpha.shape), "scores:", list(scores.shape))
