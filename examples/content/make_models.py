#!/usr/bin/env python3
"""Writes the glTF files beside this script: three levels, a kit and creatures for spaces-crypt, and two models for fair.xml.

A mesh is a list of faces, and a face a list of (point, colour) corners, counter-clockwise.
Torchlight is baked into the colours. Things face -Z and stand on y = 0. A body is a list of (joint, mesh).
"""

import json
import math
import random
import struct
from pathlib import Path

random.seed(1)


def rgb(code, gain=1.0):
    """An sRGB hex code in linear light."""
    return [((code >> shift & 255) / 255) ** 2.2 * gain for shift in (16, 8, 0)]


def face(points, colour):
    return [(point, rgb(colour)) for point in points]


def lathe(colour, profile, at=(0, 0, 0), sides=6, stretch=(1, 1)):
    """Turns a list of (radius, height), from the bottom up, around the vertical."""
    def ring(radius, y):
        turns = [(i + 0.5) * math.tau / sides for i in range(sides)]
        return [(at[0] + radius * math.sin(a) * stretch[0], at[1] + y,
                 at[2] + radius * math.cos(a) * stretch[1]) for a in turns]
    rings = [ring(*step) for step in profile]
    faces = [[low[i - 1], low[i], high[i], high[i - 1]]
             for low, high in zip(rings, rings[1:]) for i in range(sides)] + [rings[-1]]
    corners = (list(dict.fromkeys(points)) for points in faces)
    return [face(points, colour) for points in corners if len(points) > 2]


def box(colour, at, size, taper=1.0):
    """`at` is the middle of its base."""
    r = math.sqrt(0.5)
    return lathe(colour, [(r, 0), (r * taper, size[1])], at, 4, (size[0], size[2]))


def gem(colour, at, radius, height=None, sides=4):
    height = height or radius
    return lathe(colour, [(0, -height), (radius, 0), (0, height)], at, sides)


def mirror(mesh):
    return [[((-x, y, z), c) for (x, y, z), c in reversed(f)] for f in mesh]


def pair(mesh):
    return mesh + mirror(mesh)


def limbs(joint, mesh):
    return [(f"{joint}.R", mesh), (f"{joint}.L", mirror(mesh))]


def whole(body):
    return [f for _, mesh in body for f in mesh]


def tiles(colour, corner, across, up, size, lamps, hole=lambda at: False):
    """Covers a rectangle with stones. Those of a wall have no gaps to see through, but darker feet."""
    width, height = math.hypot(*across), math.hypot(*up)
    def point(u, v):
        return tuple(c + a * u / width + b * v / height for c, a, b in zip(corner, across, up))
    def lit(at, gain):
        glow = [(rgb(tint), 4.5 / (1 + (math.dist(at, lamp) / 3) ** 3)) for lamp, tint in lamps]
        return [c * (1 + sum(tint[i] * power for tint, power in glow))
                for i, c in enumerate(rgb(colour, gain))]
    faces, (joint, foot) = [], (0, 0.6) if up[1] else (0.025, 1)
    for row in range(round(height / size[1])):
        for column in range(-1, round(width / size[0])):
            u = (column + row % 2 / 2) * size[0]
            left, right, low = max(u, 0), min(u + size[0], width), row * size[1]
            # A doorway may cut a stone in half.
            middle = (left + right) / 2
            left, right = (middle if hole(point(left + 0.1, low + 0.1)) else left,
                           middle if hole(point(right - 0.1, low + 0.1)) else right)
            if left < right:
                us, vs = (left + joint, right - joint), (low + joint, low + size[1] - joint)
                points = [point(us[i], vs[j]) for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))]
                gain = random.uniform(0.75, 1.2)
                faces.append([(at, lit(at, gain * shade)) for at, shade in zip(points, (foot, foot, 1, 1))])
    return faces


def quaternion(axis, angle):
    return [math.sin(angle / 2) * (axis == name) for name in "xyz"] + [math.cos(angle / 2)]


def write(name, nodes, rig=None):
    """Nodes are glTF's own, but for `mesh`, which holds faces, and `children`, which holds nodes.

    A rig is the joint of each face, where each joint is, and the clips. It skins the first mesh.
    """
    data = bytearray()
    doc = {"asset": {"version": "2.0"}, "scene": 0, "nodes": [], "meshes": [], "accessors": [],
           "bufferViews": [],
           # Without a material, glTF makes a mesh metal.
           "materials": [{"name": "matt", "pbrMetallicRoughness": {"metallicFactor": 0}}]}

    def add(kind, item):
        doc[kind].append(item)
        return len(doc[kind]) - 1

    def accessor(rows, code, kind, **more):
        packed = b"".join(struct.pack(f"<{len(row)}{code}", *row) for row in rows)
        view = add("bufferViews", {"buffer": 0, "byteOffset": len(data), "byteLength": len(packed)})
        data.extend(packed + bytes(-len(packed) % 4))
        return add("accessors", {"bufferView": view, "count": len(rows), "type": kind,
                                 "componentType": {"f": 5126, "H": 5123, "B": 5121}[code], **more})

    def mesh(faces):
        points, colours, indices = [], [], []
        for corners in faces:
            first = len(points)
            indices += [[first + k] for i in range(2, len(corners)) for k in (0, i - 1, i)]
            points += [[round(x * 1024) / 1024 for x in point] for point, _ in corners]
            colours += [[round(min(c, 1) * 65535) for c in (*colour, 1)] for _, colour in corners]
        span = {end.__name__: [end(axis) for axis in zip(*points)] for end in (min, max)}
        attributes = {"POSITION": accessor(points, "f", "VEC3", **span),
                      "COLOR_0": accessor(colours, "H", "VEC4", normalized=True)}
        return add("meshes", {"primitives": [
            {"attributes": attributes, "indices": accessor(indices, "H", "SCALAR"), "material": 0}]})

    def node(item):
        convert = {"mesh": mesh, "children": lambda children: [node(it) for it in children]}
        return add("nodes", {key: convert.get(key, lambda it: it)(it) for key, it in item.items()})

    doc["scenes"] = [{"nodes": [node(item) for item in nodes]}]
    if rig:
        face_joints, places, clips = rig
        numbers = {item["name"]: number for number, item in enumerate(doc["nodes"])}
        followed = [[list(places).index(joint), 0, 0, 0] for joint, corners in face_joints for _ in range(corners)]
        doc["meshes"][0]["primitives"][0]["attributes"].update(
            JOINTS_0=accessor(followed, "B", "VEC4"),
            WEIGHTS_0=accessor([[255, 0, 0, 0]] * len(followed), "B", "VEC4", normalized=True))
        binds = [[1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, -x, -y, -z, 1] for x, y, z in places.values()]
        doc["skins"] = [{"joints": [numbers[joint] for joint in places], "inverseBindMatrices": accessor(binds, "f", "MAT4")}]
        doc["animations"] = []
        for clip, (seconds, moves) in clips.items():
            samplers = [{"input": accessor([[seconds * i / (len(turns) - 1)] for i in range(len(turns))], "f", "SCALAR",
                                           min=[0], max=[seconds]),
                         "output": accessor([quaternion(axis, turn) for turn in turns], "f", "VEC4")}
                        for axis, turns in moves.values()]
            channels = [{"sampler": i, "target": {"node": numbers[joint], "path": "rotation"}} for i, joint in enumerate(moves)]
            doc["animations"].append({"name": clip, "samplers": samplers, "channels": channels})
    doc["buffers"] = [{"byteLength": len(data)}]
    text = json.dumps(doc, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    body = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(data), b"BIN") + data
    (Path(__file__).parent / name).write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body)


def room(name, x0, z0, x1, z1, height, mesh):
    bound = box(0, ((x0 + x1) / 2, -1, (z0 + z1) / 2), (x1 - x0, height + 1, z1 - z0))
    return {"name": f"{name}-room", "mesh": mesh, "children": [{"name": f"{name}-bound", "mesh": bound}]}


def floor(colour, x0, z0, x1, z1, lamps=()):
    return tiles(colour, (x0, 0, z1), (x1 - x0, 0, 0), (0, 0, z0 - z1), (2, 2), lamps)


def spawns(prefab, places):
    """The game puts an instance of the prefab at each."""
    return [{"name": f"{prefab}-spawn.{i:03}", "translation": [x, 0, z]} for i, (x, z) in enumerate(places)]


def mirrored(*places):
    return sorted({(sx * x, sz * z) for x, z in places for sx in (-1, 1) for sz in (-1, 1)})


def crypt():
    """A great hall, with a passage to a chamber on each side."""
    fires = mirrored((4, 18.5), (18.5, 4), (17, 17), (6, 36), (42, 6), (30, 6))
    lamps = [((x, 1.8, z), 0xFFB858) for x, z in fires]
    lamps += [((0, 2, 0), 0x60E0FF), ((0, 1.5, 0), 0x60E0FF)] + [((0, 2, z), 0x70FFC0) for z in (-41, 41)]
    doors = {"vault": (0, -20), "inner": (0, -28), "south": (0, 20), "entry": (0, 28),
             "west": (-20, 0), "lever": (-28, 0), "east": (20, 0), "shrine": (28, 0)}
    rooms = {"hall": (-20, -20, 20, 20, 10), "entry": (-8, 28, 8, 42, 7), "vault": (-8, -42, 8, -28, 7),
             "lever": (-44, -8, -28, 8, 7), "shrine": (28, -8, 44, 8, 7),
             "south": (-2, 20, 2, 28, 5), "north": (-2, -28, 2, -20, 5),
             "west": (-28, -2, -20, 2, 5), "east": (20, -2, 28, 2, 5)}

    def doorway(at):
        return at[1] < 5 and any(math.dist((at[0], at[2]), door) < 2 for door in doors.values())

    nodes = []
    for name, (x0, z0, x1, z1, height) in rooms.items():
        mesh = floor(0x62606C, x0, z0, x1, z1, lamps)
        mesh += tiles(0x484656, (x0, height, z0), (x1 - x0, 0, 0), (0, 0, z1 - z0), (4, 2), lamps)
        corners = [(x0, z0), (x1, z0), (x1, z1), (x0, z1)]
        for (ax, az), (bx, bz) in zip(corners, corners[1:] + corners):
            mesh += tiles(0x6A6678, (ax, 0, az), (bx - ax, 0, bz - az), (0, height, 0), (2, 1), lamps, doorway)
        nodes.append(room(name, x0, z0, x1, z1, height, mesh))
    for name, (x, z) in doors.items():
        dx, dz = (2, 0) if x == 0 else (0, 2)
        frame = [(x - dx, 0, z - dz), (x + dx, 0, z + dz), (x + dx, 5, z + dz), (x - dx, 5, z - dz)]
        nodes.append({"name": f"{name}-portal", "mesh": [face(frame, 0)], "extras": {"open": name != "vault"}})
    return (nodes + spawns("Brazier", fires) + spawns("Pillar", mirrored((7, 13), (13, 7), (13, 13)))
            + spawns("Tomb", mirrored((36, 5), (17, 10))) + spawns("Crystal", [(0, 0)]))


def house(x, z, roof):
    height = random.uniform(3.5, 5.5)
    mesh = box(0xE8DCC0, (x, 0, z), (6, height, 6)) + box(roof, (x, height, z), (7.2, 3, 7.2), 0.1)
    mesh += box(0x8A8078, (x + 1.6, height, z + 1), (0.8, 3, 0.8)) + box(0x6A4630, (x, 0, z), (6.1, 2.3, 1.3))
    for side in (-1.9, 1.9):
        mesh += box(0xFFD070, (x, 1.4, z + side), (6.1, 1.1, 0.9)) + box(0xFFD070, (x + side, 1.4, z), (0.9, 1.1, 6.1))
        mesh += box(0x6A4630, (x, 0, z + side * 1.55), (6.15, height, 0.3))
    return mesh


def tree(x, z):
    size, green = random.uniform(1, 1.8), random.choice([0x3F7A48, 0x4F8C4A, 0x35684A])
    crown = [(r * size, y * size) for r, y in ((0, 1), (1.7, 1), (0.7, 2.8), (1.3, 2.8), (0, 5.4))]
    return box(0x5A4030, (x, 0, z), (0.5, 2, 0.5)) + lathe(green, crown, (x, 0, z))


def town():
    """A square, open to the battlefield in the north."""
    land = box(0x5C8A4C, (0, -1.05, 0), (400, 1, 400))
    for z in (-10, -2, 6, 14):
        land += house(-18, z, random.choice([0xB0523C, 0x4C6490])) + house(18, z, random.choice([0xB0523C, 0x8A5A3C]))
    for x in (-8, 0, 8):
        land += house(x, 22, 0xB0523C)
    for x in range(-14, 15, 2):
        land += box(0x7A5A3C, (x, 0, -14.3), (0.25, 1.1, 0.25))
    land += box(0x8A6A48, (0, 0.7, -14.3), (28, 0.15, 0.12))
    for _ in range(110):
        turn, far = random.uniform(0, math.tau), random.uniform(36, 60)
        land += tree(far * math.sin(turn), far * math.cos(turn) - 10)
    for x in range(-150, 151, 30):
        land += lathe(0x66788C, [(34, 0), (0, random.uniform(20, 42))], (x, 0, random.uniform(-130, -105)), 5)
    square = room("square", -14, -14, 14, 18, 20, floor(0xB4A894, -14, -14, 14, 18))
    return ([square, {"name": "land", "mesh": land}] + spawns("Brazier", [(-3.4, -11), (3.4, -11)])
            + spawns("Well", [(-8, -3)]) + spawns("Barrel", [(12, -8), (11, -9), (12.2, 3), (-12, 9)]))


def field():
    return [room("field", -22, -40, 22, -18, 20, lathe(0x7C8450, [(20, -0.1), (20, 0)], (0, 0, -29), 12, (1.2, 0.6)))]


def figure(coat, skin, eyes):
    return (limbs("Leg", box(0x383040, (0.17, 0, 0), (0.22, 0.5, 0.3)))
            + [("Chest", lathe(coat, [(0.48, 0.35), (0.3, 0.9), (0.4, 1.25), (0.1, 1.35)]))]
            + limbs("Arm", box(coat, (0.45, 0.95, -0.2), (0.18, 0.2, 0.65)))
            + [("Head", box(skin, (0, 1.32, 0), (0.42, 0.42, 0.42)) + pair(box(eyes, (0.11, 1.52, -0.21), (0.1, 0.08, 0.04))))])


def beast(fur, eyes):
    head = box(fur, (0, 0.34, -0.48), (0.36, 0.32, 0.36))
    head += pair(gem(fur, (0.14, 0.7, -0.42), 0.1, 0.18) + box(eyes, (0.1, 0.5, -0.66), (0.08, 0.08, 0.04)))
    return ([("Chest", box(fur, (0, 0.18, 0.05), (0.44, 0.36, 0.8), 0.8)), ("Head", head),
             ("Tail", box(0xF0D0C0, (0, 0.42, 0.65), (0.12, 0.12, 0.5)))]
            + limbs("Paw", box(0x40343C, (0.16, 0, -0.22), (0.1, 0.2, 0.12)))
            + limbs("Leg", box(0x40343C, (0.16, 0, 0.3), (0.1, 0.2, 0.12))))


def wizard(coat):
    staff = box(0x7A5230, (0.48, 0.1, -0.55), (0.08, 1.7, 0.08)) + gem(0xA0F0FF, (0.48, 1.95, -0.55), 0.14, 0.22)
    return figure(coat, 0xF0C8A0, 0x202030) + [("Head", lathe(coat, [(0, 1.7), (0.52, 1.7), (0.24, 1.82), (0, 2.45)])), ("Arm.R", staff)]


def swing(axis, most, around=0):
    """One cycle of a joint's turning, in radians."""
    return axis, [around + most * math.sin(i * math.tau / 8) for i in range(9)]


# Each joint's parent and place; then each clip's seconds, and the axis and angles of each joint that it turns.
BIPED = ({"Hips": (None, (0, 0.6, 0)), "Leg.R": ("Hips", (0.17, 0.62, 0)), "Leg.L": ("Hips", (-0.17, 0.62, 0)),
          "Chest": ("Hips", (0, 0.9, 0)), "Head": ("Chest", (0, 1.32, 0)),
          "Arm.R": ("Chest", (0.45, 1.05, 0.05)), "Arm.L": ("Chest", (-0.45, 1.05, 0.05))},
         {"Idle": (2.4, {"Chest": swing("x", 0.03), "Head": swing("y", 0.3), "Arm.L": swing("x", 0.06, -0.5)}),
          "Walk": (0.7, {"Leg.R": swing("x", 0.8), "Leg.L": swing("x", -0.8), "Hips": swing("z", 0.06), "Chest": swing("y", -0.15),
                         "Arm.R": swing("x", -0.2), "Arm.L": swing("x", 0.45, -0.5)}),
          "Attack": (0.25, {"Chest": ("x", [0, 0.15, -0.3, -0.25, -0.1]), "Arm.R": ("x", [0, 0.8, -0.7, -0.6, -0.3]),
                            "Arm.L": ("x", [0, 1, 0.3, 0.1, 0])})})
QUADRUPED = ({"Hips": (None, (0, 0.3, 0.3)), "Leg.R": ("Hips", (0.16, 0.24, 0.3)), "Leg.L": ("Hips", (-0.16, 0.24, 0.3)),
              "Tail": ("Hips", (0, 0.48, 0.4)), "Chest": ("Hips", (0, 0.3, 0.3)), "Head": ("Chest", (0, 0.45, -0.32)),
              "Paw.R": ("Chest", (0.16, 0.24, -0.22)), "Paw.L": ("Chest", (-0.16, 0.24, -0.22))},
             {"Idle": (1.6, {"Tail": swing("y", 0.5), "Head": swing("z", 0.12)}),
              "Walk": (0.45, {"Leg.R": swing("x", 0.8), "Leg.L": swing("x", -0.8), "Paw.R": swing("x", -0.8), "Paw.L": swing("x", 0.8),
                              "Tail": swing("y", 0.3), "Head": swing("x", 0.08)}),
              "Attack": (0.35, {"Chest": ("x", [0, 0.6, 0.5, -0.05, 0]), "Head": ("x", [0, 0.3, -0.5, -0.4, 0])})})


def creatures():
    """Each one's body, rig and size."""
    arms = [("Head", gem(0x3060E0, (0, 1.9, 0), 0.14, 0.25)), ("Arm.L", box(0x3060E0, (-0.4, 0.5, -0.55), (0.55, 0.8, 0.08))),
            ("Arm.R", box(0xFFFFFF, (0.45, 1, -0.55), (0.08, 1.1, 0.08)))]
    return {
        "blue-wizard": (wizard(0x4C7CE8), BIPED, 1), "red-wizard": (wizard(0xE0504C), BIPED, 1),
        "fox": (beast(0xF08C38, 0x202030), QUADRUPED, 1), "rat": (beast(0x9A8478, 0xFF3020), QUADRUPED, 1),
        "ghoul": (figure(0x5C9858, 0xB0D898, 0xFF3020), BIPED, 1),
        "wraith": (figure(0x8C58D0, 0x201830, 0x80FFFF) + [("Head", lathe(0x8C58D0, [(0.38, 1.66), (0, 2.2)]))], BIPED, 1),
        "ogre": (figure(0xA85C38, 0xC8A070, 0xFF2010) + [("Head", pair(gem(0xD8D0B8, (0.22, 1.82, 0), 0.08, 0.24)))], BIPED, 1.8),
        "knight": (figure(0xC0C8D8, 0x98A0B0, 0x202030) + arms, BIPED, 1),
    }


def scaled(mesh, by):
    return [[(tuple(x * by for x in point), colour) for point, colour in f] for f in mesh]


def write_creature(name, body, rig, size):
    joints, clips = rig
    places = {joint: [x * size for x in at] for joint, (_, at) in joints.items()}
    def node(joint, origin):
        children = [node(child, places[joint]) for child, (parent, _) in joints.items() if parent == joint]
        return {"name": joint, "translation": [a - b for a, b in zip(places[joint], origin)]} | ({"children": children} if children else {})
    nodes = [{"name": name, "mesh": scaled(whole(body), size), "skin": 0}, node("Hips", (0, 0, 0))]
    write(f"creatures/{name}.glb", nodes, ([(joint, len(f)) for joint, mesh in body for f in mesh], places, clips))


def windmill():
    tower = lathe(0xE8DCC4, [(2.2, 0), (1.5, 7)], sides=10) + lathe(0xA84830, [(1.9, 7), (0, 9)], sides=10)
    tower += box(0x5A4030, (0, 0, 2.05), (1, 2, 0.3))
    sail = box(0x7A5A3C, (0, 0, 0), (0.18, 4.6, 0.18)) + box(0xF4F0E4, (0.6, 1, 0), (1.1, 3.5, 0.06))
    sails = []
    for _ in range(4):
        sail = [[((-y, x, z), c) for (x, y, z), c in f] for f in sail]
        sails += sail
    return [{"name": "tower", "mesh": tower}, {"name": "sails", "mesh": sails, "translation": [0, 6.4, 2.1]}]


def urn():
    profile = [(0.5, 0), (0.45, 0.15), (0.2, 0.3), (0.55, 0.8), (0.75, 1.3), (0.6, 1.7), (0.35, 1.9), (0.5, 2.1)]
    return [{"name": "urn", "mesh": lathe(0xFFFFFF, profile, sides=24)}]


def kit():
    stone, iron, bone = 0x8A869A, 0x3C3844, 0xD8D0B8
    meshes = {
        # Early saves draw their creatures with these, which stand still.
        **{name: scaled(whole(body), size) for name, (body, _, size) in creatures().items()},
        "bag": lathe(0xB07C40, [(0.12, 0.65), (0.3, 0.8), (0.26, 1.1), (0.1, 1.2), (0.16, 1.3)], (0, 0, 0.45)),
        "bolt": lathe(0xFFFFFF, [(0, -0.18), (0.2, 0), (0, 0.18)], (0, 1, 0), 6, (1, 2.6)),
        "spark": [f for _ in range(7) for f in gem(0xFFFFFF, [random.uniform(-0.5, 0.5) + y for y in (0, 0.9, 0)], 0.09)],
        "coin": lathe(0xFFD040, [(0, 0.35), (0.3, 0.65), (0, 0.95)], sides=4, stretch=(1.2, 0.4)),
        "potion": lathe(0xFF4868, [(0.15, 0.2), (0.3, 0.45), (0.09, 0.7), (0.09, 0.9)]) + box(bone, (0, 0.9, 0), (0.18, 0.1, 0.18)),
        "pillar": lathe(stone, [(1.2, 0), (1.2, 0.6), (0.85, 0.9), (0.75, 8.8), (1.4, 10)], sides=8),
        "brazier": lathe(iron, [(0.45, 0), (0.12, 0.3), (0.12, 1), (0.6, 1.4)]),
        "flame": lathe(0xFF7820, [(0.42, 1.4), (0.46, 1.6)], sides=5) + gem(0xFFE070, (0.06, 1.7, 0), 0.3, 0.8)
                 + gem(0xFFA030, (-0.22, 1.65, 0.1), 0.22, 0.5) + gem(0xFFB848, (0.1, 1.65, -0.26), 0.18, 0.4),
        "tomb": box(0x747084, (0, 0, 0), (1.3, 0.8, 2.2)) + box(stone, (0, 0.8, 0), (1.5, 0.3, 2.4), 0.8),
        "plinth": lathe(stone, [(1.3, 0), (1.2, 0.3), (0.7, 0.35), (0.6, 0.9)], sides=8),
        "crystal": [[(p, rgb(0x70E4FF, 0.4 + i % 3 * 0.3)) for p, _ in f] for i, f in enumerate(gem(0, (0, 2.3, 0), 0.6, 1.2, 5))],
        "well": lathe(stone, [(1.2, 0), (1.2, 0.9), (0.95, 0.9), (0.95, 0.6)], sides=8) + lathe(0x4C9CE0, [(0.95, 0.7)], sides=8)
                + pair(box(0x6A4630, (1, 0.9, 0), (0.15, 1.4, 0.15))) + box(0xB0523C, (0, 2.3, 0), (2.6, 0.8, 2), 0.2),
        "barrel": lathe(0x96683C, [(0.42, 0), (0.55, 0.55), (0.42, 1.1)], sides=8),
        "arch": pair(box(stone, (1.9, 0, 0), (0.8, 3.8, 0.9), 0.85)) + box(stone, (0, 3.8, 0), (5, 0.9, 1.1), 0.8),
        "veil": [[((0, 1.9, 0), rgb(0xE0FFF0))] + face(edge[::way], 0x20A880) for way in (1, -1) for edge in (
            [(-1.6, 0, 0), (1.6, 0, 0)], [(1.6, 0, 0), (1.6, 3.8, 0)], [(1.6, 3.8, 0), (-1.6, 3.8, 0)], [(-1.6, 3.8, 0), (-1.6, 0, 0)])],
        "door": box(0x8A5C34, (0, 0, 0), (4.2, 5.1, 0.5)) + gem(0xFFD040, (0, 2.5, 0.1), 0.6)
                + [f for y in (0.8, 3.9) for f in box(iron, (0, y, 0), (4.3, 0.35, 0.6))],
        "handle": box(0xC0A060, (0, 0, 0), (0.14, 1.4, 0.14)) + gem(0xFF4030, (0, 1.5, 0), 0.28, sides=6),
        "pebble": lathe(0x6C6A78, [(0.17, 0), (0, 0.13)], sides=3),
        "bone": box(0xA8A090, (0, 0, 0), (0.06, 0.05, 0.45)),
        "skull": box(bone, (0, 0, 0), (0.24, 0.22, 0.26), 0.85) + pair(box(0x181018, (0.06, 0.1, -0.12), (0.06, 0.06, 0.03))),
        "toadstool": lathe(0x48C8B8, [(0.02, 0), (0.02, 0.13), (0.1, 0.13), (0, 0.21)], sides=3),
    }
    return [{"name": name, "mesh": mesh} for name, mesh in meshes.items()]


for make in (crypt, town, field, kit, windmill, urn):
    write(f"{make.__name__}.glb", make())
for name, creature in creatures().items():
    write_creature(name, *creature)
