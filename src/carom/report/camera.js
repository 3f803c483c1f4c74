// The camera that both views share: where it starts, how it orbits, and what it sees.

const ASPECT = 16 / 10; // As in report.css.
const FOCAL_LENGTH = 2; // In heights of the view.
const FILL = 0.92;

/** The directions right, up and forward of a camera that looks along `azimuth` and down by `elevation`. */
function cameraAxes({ azimuth, elevation }) {
  const right = [Math.sin(azimuth), -Math.cos(azimuth), 0];
  const level = Math.cos(elevation);
  const forward = [level * Math.cos(azimuth), level * Math.sin(azimuth), -Math.sin(elevation)];
  return [right, cross(right, forward), forward];
}

/** Angles from which the motion runs across the view, seen more from above when it is flat. */
function anglesFor(points, box, travel) {
  let [xx, xy, yy] = [0, 0, 0];
  for (const point of points) {
    const [x, y] = subtract(point, box.centre);
    [xx, xy, yy] = [xx + x * x, xy + x * y, yy + y * y];
  }
  let heading = Math.atan2(2 * xy, xx - yy) / 2;
  if (travel[0] * Math.cos(heading) + travel[1] * Math.sin(heading) < 0) heading += Math.PI;
  const flat = box.high[2] - box.low[2] < 0.25 * box.radius;
  return { azimuth: heading + Math.PI / 2 + 0.3, elevation: flat ? 0.8 : 0.38 };
}

/** The view that holds the real motion, and the predicted one as far as it stays near. */
function frameMotion(scene, predicted) {
  const { real } = scene.tracks;
  const boxes = scene.time.map((_, row) => cornersAt(scene.moving, real, row));
  const others = scene.time.map((_, row) => cornersAt(scene.objects, scene.tracks[predicted], row));
  const recorded = boxes.some((corners) => corners.length) ? boxes.flat() : others[0];
  const box = boxAround(recorded);
  const radius = box.radius || 1;
  const isNear = (point) => distance(point, box.centre) < 1.8 * radius;
  const points = [...recorded, ...others.flat().filter(isNear)];

  // What a zoomed view follows. Through a hole it stays where it was.
  let centre = box.centre;
  const centres = boxes.map((corners) => (centre = corners.length ? boxAround(corners).centre : centre));
  const angles = anglesFor(recorded, box, subtract(centres.at(-1), centres[0]));
  const axes = cameraAxes(angles);
  const seen = points.map((point) => rotate(axes, point));
  const middle = boxAround(seen).centre;
  const ranges = seen.map((point) => {
    const [x, y, z] = subtract(point, middle);
    return (2 * FOCAL_LENGTH * Math.max(Math.abs(x) / ASPECT, Math.abs(y))) / FILL - z;
  });
  // After a long journey the whole path would leave the objects tiny, so the view starts zoomed in.
  const together = boxes.map((corners, row) => [...corners, ...others[row].filter(isNear)]);
  const spread = largest(together.map((corners) => boxAround(corners).radius));
  return {
    home: { ...angles, zoom: Math.max(1, radius / (5 * spread || radius)) },
    target: axes.map((axis, index) => scale(axis, middle[index])).reduce(add),
    range: Math.max(largest(ranges), 2 * radius),
    radius,
    centres,
  };
}

/** A pinhole camera for one row, with a picture `width` by `height` pixels. */
function makeCamera(framing, orbit, row, width, height) {
  const axes = cameraAxes(orbit);
  const target = mix(framing.target, framing.centres[row], Math.max(0, 1 - 1 / orbit.zoom));
  const eye = subtract(target, scale(axes[2], framing.range));
  const focal = FOCAL_LENGTH * orbit.zoom * height;
  const near = framing.range / 20;
  const depthOf = (point) => dot(axes[2], subtract(point, eye));

  /** Pixels across and down, and the inverse of the depth; null for a point too close or behind. */
  function project(point) {
    const [x, y, z] = rotate(axes, subtract(point, eye));
    return z < near / 2 ? null : [width / 2 + (focal * x) / z, height / 2 - (focal * y) / z, 1 / z];
  }

  /** The projection of the part of a polygon that is in front of the camera. */
  function projectPolygon(points) {
    const kept = points.flatMap((point, index) => {
      const next = points[(index + 1) % points.length];
      const [here, there] = [depthOf(point) - near, depthOf(next) - near];
      const crossing = here * there < 0 ? [mix(point, next, here / (here - there))] : [];
      return here >= 0 ? [point, ...crossing] : crossing;
    });
    return kept.map(project);
  }

  const light = unit(add(add(scale(axes[0], -0.5), scale(axes[2], -0.45)), [0, 0, 0.8]));
  const halfWidth = (framing.range * width) / (2 * focal);
  return { eye, target, light, halfWidth, project, projectPolygon };
}
