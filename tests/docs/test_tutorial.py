import json

from tests.docs.pages import ROOT


def test_the_notebook_runs(workspace):
    cells = json.loads((ROOT / "docs/tutorial.ipynb").read_bytes())["cells"]
    names = {"__name__": "__main__"}
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["reply"].best in names["candidates"]
    assert (workspace / "runs/tour/distance/seed-1/model.safetensors").exists()
