// One clip unpacked, and its shapes sorted into objects, scenery and ground.

const MOST_TRAILS = 4;

function inThrees(values) {
  return Array.from({ length: values.length / 3 }, (_, index) => values.slice(3 * index, 3 * index + 3));
}

function unpackShapes(data) {
  return data.shapes.map((shape) => {
    const vertices = inThrees(shape.vertices).map((vertex) => scale(vertex, data.vertexStep));
    const faces = inThrees(shape.faces);
    const normals = faces.map((face) => normalOf(...face.map((index) => vertices[index])));
    return { ...shape, vertices, faces, normals, box: boxAround(vertices) };
  });
}

/** A body's pose in each row, or null in a hole. */
function unpackTrack({ holes, changes }, rows, steps) {
  const missing = new Set(holes);
  const sums = steps.map(() => 0);
  let next = 0;
  return Array.from({ length: rows }, (_, row) => {
    if (missing.has(row)) return null;
    changes.forEach((column, index) => (sums[index] += column[next] ?? 0));
    next++;
    return makePose(sums.map((sum, index) => sum * steps[index]));
  });
}

/** A shape that stays where it is, in world coordinates. */
function fixInWorld(shape, tracks) {
  const poses = [tracks.twin, tracks.real, tracks.given].flatMap((track) => track[shape.body]);
  const pose = poses.find(Boolean) ?? makePose([0, 0, 0, 1, 0, 0, 0]);
  const vertices = shape.vertices.map((vertex) => place(pose, vertex));
  const normals = shape.normals.map((normal) => rotate(pose.rotation, normal));
  return { faces: shape.faces, vertices, normals, box: boxAround(vertices) };
}

function planeOf({ vertices, normals, box }) {
  const normal = normals[0] ?? normalOf(...vertices);
  return { origin: box.centre, normal: normal[2] < -0.5 ? scale(normal, -1) : normal };
}

/** The flat top of a piece of scenery, if the motion takes place over it. */
function tableTopOf(piece, motion) {
  const { low, high } = piece.box;
  const over = [0, 1].every((axis) => low[axis] < motion.centre[axis] && motion.centre[axis] < high[axis]);
  const top = piece.faces.filter((_, index) => piece.normals[index][2] > 0.999);
  if (!over || !top.length || high[2] > motion.high[2]) return null;
  const outline = top.map((face) => face.map((index) => piece.vertices[index]));
  return { origin: [0, 0, high[2]], normal: [0, 0, 1], outline };
}

/** The middle of each moving body, for the few that go furthest. */
function chooseTrails(moving, tracks) {
  const trails = [...new Set(moving.map((shape) => shape.body))].map((body) => {
    const own = moving.filter((shape) => shape.body === body);
    const point = boxAround(own.flatMap((shape) => cornersOf(shape.box))).centre;
    const path = tracks.real[body].filter(Boolean).map((pose) => place(pose, point));
    return { body, point, path, reach: boxAround(path).radius };
  });
  return trails.sort((a, b) => b.reach - a.reach).slice(0, MOST_TRAILS);
}

/**
 * `objects` are drawn solid. `scenery` is whatever is fixed and much larger than they are: it is drawn
 * faintly behind them. `floor` is the plane or table top that takes their shadows, if there is one.
 */
function buildScene(clip, shapes, steps) {
  const tracks = {};
  for (const [name, bodies] of Object.entries(clip.tracks)) {
    tracks[name] = bodies.map((body) => unpackTrack(body, clip.time.length, steps));
  }
  const moves = ({ body }) =>
    Object.values(clip.tracks).some((bodies) => bodies[body].changes.some((column) => column.length > 1));
  const solids = shapes.filter((shape) => !shape.ground);
  const moving = solids.some(moves) ? solids.filter(moves) : solids;
  const fixed = solids.filter((shape) => !moving.includes(shape));
  const size = largest(moving.map((shape) => shape.box.radius));
  const isLarge = (shape) => shape.box.radius > 2 * size;

  const trails = chooseTrails(moving, tracks);
  const motion = boxAround(trails.flatMap((trail) => trail.path));
  const scenery = fixed.filter(isLarge).map((shape) => fixInWorld(shape, tracks));
  const planes = shapes.filter((shape) => shape.ground).map((shape) => planeOf(fixInWorld(shape, tracks)));
  const floor = [...planes, ...scenery.map((piece) => tableTopOf(piece, motion))]
    .filter((plane) => plane && plane.normal[2] > 0.5)
    .sort((a, b) => b.origin[2] - a.origin[2])[0];
  // A table's legs would show through its top, since scenery hides nothing.
  const isHidden = ({ box }) => floor?.outline && box.high[2] < floor.origin[2] - 1e-6;
  const props = fixed.filter((shape) => !isLarge(shape) && !isHidden(fixInWorld(shape, tracks)));
  return {
    time: clip.time,
    tracks,
    trails,
    moving,
    objects: [...moving, ...props],
    scenery: scenery.filter((piece) => !isHidden(piece)),
    floor,
    walls: planes.filter((plane) => plane.normal[2] <= 0.5),
  };
}

/** The corners of the boxes around some shapes, in one row of a track. */
function cornersAt(shapes, track, row) {
  return shapes.flatMap((shape) => {
    const pose = track[shape.body][row];
    return pose ? cornersOf(shape.box).map((corner) => place(pose, corner)) : [];
  });
}
