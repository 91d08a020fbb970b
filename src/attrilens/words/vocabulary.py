"""Everyday words, against which the teacher's score for a user's word is measured."""

import re

_QUALITIES = """
round thing, pattern, texture, colour, shape, surface, edge, corner, background, close-up,
small object, large object, animal, person, vehicle, building, plant, food, tool, clothing,
furniture, machine, container, toy, sky, water, ground, stone, paper, rubber, paint, dirt,
stripe, spot, hole, handle, lid, button, strap, rope, tube, frame, panel, shadow, light, dark,
bright, rough, smooth, soft, old, new, broken, wet, flat, long, thin, thick, curved, pointed,
open, empty, indoors, outdoors
"""
_THINGS = """
person, baby, face, hand, crowd, dog, cat, horse, cow, sheep, goat, pig, deer, bear, monkey,
elephant, rabbit, mouse, fox, lion, bird, duck, chicken, fish, frog, snake, lizard, beetle,
butterfly, spider, car, truck, bus, train, tractor, bicycle, motorcycle, boat, aeroplane, road,
bridge, house, tower, fence, wall, window, door, sign, chair, sofa, bed, table, shelf, cupboard,
lamp, rug, curtain, cushion, mirror, clock, vase, painting, book, television, computer,
keyboard, phone, camera, guitar, oven, sink, bottle, cup, glass, plate, bowl, knife, box,
basket, bag, backpack, wallet, shirt, t-shirt, dress, skirt, trousers, shorts, jacket, sweater,
underwear, hat, scarf, tie, belt, sock, shoe, sandal, boot, watch, ring, necklace, sunglasses,
umbrella, ball, doll, hammer, screw, cable, pipe, wheel, tree, bush, flower, leaf, grass,
potted plant, mushroom, fruit, vegetable, bread, cake, meat, mountain, beach, river, field,
cloud, rock, snow, map, diagram, document, x-ray, microscope slide, blur
"""

QUALITIES = re.split(r",\s+", _QUALITIES.strip())
"""A blurred or cluttered picture fits every word a little. Its mean fit to these is taken off."""
THINGS = re.split(r",\s+", _THINGS.strip())
"""A picture is no example of a class if one of these names it better."""
