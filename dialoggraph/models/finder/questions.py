"""The yes-or-no questions that the finder asks: templates over a vocabulary.

A finder's folder stores its own questions, so a change here affects only the models that are trained afterwards.
"""


def _items(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(","))


# COCO's classes, in its own order.
COCO_CLASSES = _items(
    """person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant, stop sign,
    parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe, backpack, umbrella,
    handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard,
    surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange,
    broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, dining table, toilet, tv, laptop,
    mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink, refrigerator, book, clock, vase, scissors,
    teddy bear, hair drier, toothbrush"""
)
_THINGS = _items(
    """man, woman, child, baby, crowd, animal, vehicle, building, house, fence, window, door, road, sidewalk, bridge,
    tower, sign, flag, lamp, mirror, rug, pillow, shelf, desk, computer, plate, drink, toy, hat, helmet, tree, flower,
    mountain, rock, cloud, curtain, cabinet, box, balloon, candle, tent, statue, fire, guitar"""
)
_STUFF = _items("sky, grass, water, snow, sand, food, fruit, meat, furniture, writing")
_SETTINGS = _items(
    """indoors, daytime, sunny, cloudy, raining, in color, a close-up, a sunset, blurry, a selfie, a screenshot,
    a drawing, in a city, in a kitchen, in a bathroom, in a bedroom, in a living room, in an office, in a restaurant,
    in a shop, in a park, in a forest, in a field, in a zoo, on a beach, at an airport, at a party"""
)
_DOINGS = _items("smiling, sitting, walking, eating, jumping, lying down, looking at the camera, wearing glasses")
COLORS = _items("white, black, gray, brown, red, orange, yellow, green, blue, purple, pink")
_WITHOUT_ARTICLE = frozenset({"broccoli", *_STUFF})
_PLURALS = frozenset({"skis", "scissors"})


def is_there(thing: str) -> str:
    """Return the question whether a thing is in the photo.

    >>> is_there("apple"), is_there("skis"), is_there("snow")
    ('is there an apple', 'are there skis', 'is there snow')
    """
    if thing in _PLURALS:
        return f"are there {thing}"
    article = "" if thing in _WITHOUT_ARTICLE else "an " if thing[0] in "aeiou" else "a "
    return f"is there {article}{thing}"


QUESTIONS = (
    *map(is_there, (*COCO_CLASSES, *_THINGS, *_STUFF)),
    "is there more than one person",
    *(f"is it {setting}" for setting in _SETTINGS),
    *(f"is someone {doing}" for doing in _DOINGS),
    *(f"is the main subject {color}" for color in COLORS),
)
