"""Evaluate any scoring function under the same protocol, and compare two of them."""

import dialoggraph as dg

# Or the path of a dialog file.
dialogs = dg.build_candidates(scene.dialog for scene in dg.data.make_scenes(100))


def shortest_first(dialog, question, candidates):
    """A vision-language model would open the photo of dialog.image_id, and return log-likelihoods."""
    return [-len(candidate) for candidate in candidates]


def yes_first(dialog, question, candidates):
    return [candidate == "yes" for candidate in candidates]


a, b = dg.evaluate(yes_first, dialogs), dg.evaluate(shortest_first, dialogs)
print(a.intervals(), a.by("pronoun"), dg.compare(a, b), sep="\n\n")
