// Vectors as [x, y, z], poses and boxes.

const add = (a, b) => [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
const subtract = (a, b) => [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
const scale = (a, k) => [a[0] * k, a[1] * k, a[2] * k];
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const distance = (a, b) => Math.hypot(...subtract(a, b));
const unit = (a) => scale(a, 1 / (Math.sqrt(dot(a, a)) || 1));
const mix = (a, b, share) => add(scale(a, 1 - share), scale(b, share));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const normalOf = (a, b, c) => unit(cross(subtract(b, a), subtract(c, a)));

/** A position and a rotation matrix, from a position and a quaternion of any length. */
function makePose([px, py, pz, w, x, y, z]) {
  const s = 2 / (w * w + x * x + y * y + z * z || 1);
  return {
    position: [px, py, pz],
    rotation: [
      [1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)],
      [s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x)],
      [s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y)],
    ],
  };
}

const rotate = (rows, point) => [dot(rows[0], point), dot(rows[1], point), dot(rows[2], point)];
const place = (pose, point) => add(pose.position, rotate(pose.rotation, point));

/** The box around some points, or around the origin if there are none. */
function boxAround(points) {
  const low = [...(points[0] ?? [0, 0, 0])];
  const high = [...low];
  for (const point of points) {
    for (let axis = 0; axis < 3; axis++) {
      low[axis] = Math.min(low[axis], point[axis]);
      high[axis] = Math.max(high[axis], point[axis]);
    }
  }
  return { low, high, centre: mix(low, high, 0.5), radius: distance(low, high) / 2 };
}

function cornersOf({ low, high }) {
  const ends = (axis) => [low[axis], high[axis]];
  return ends(0).flatMap((x) => ends(1).flatMap((y) => ends(2).map((z) => [x, y, z])));
}
