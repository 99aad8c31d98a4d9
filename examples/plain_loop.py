"""A plain PyTorch loop over our dataset, with PyG's own loader."""

import torch
from torch_geometric.loader import DataLoader

import dialoggraph as dg

corpus = dg.build_candidates(scene.dialog for scene in dg.data.make_scenes(100))
model = dg.Model(dg.Model.Settings(word_size=16, hidden_size=32, dropout=0.0), dg.data.Tokenizer.fit(corpus))
collate = model.collator(corpus)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(3):
    for graphs in DataLoader(model.dataset(corpus), batch_size=50, shuffle=True):
        loss = torch.nn.functional.cross_entropy(model(collate(graphs)).scores, graphs.y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
print(dg.evaluate(model, corpus))
