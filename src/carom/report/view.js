// One canvas of the replay, painted from back to front: scenery, grid, shadows, trails, objects, ghost.

// Canvas pixels to a CSS pixel. The browser's scaling down is what smooths the triangles' edges.
const DENSITY = 2;
const GRID_SHADES = 8;

/** The colours of the style sheet, each as [red, green, blue] from 0 to 255. */
function readPalette() {
  const style = getComputedStyle(document.documentElement);
  const read = (name) => style.getPropertyValue(`--${name}`).match(/\w\w/g).map((pair) => parseInt(pair, 16));
  const names = ["stage", "grid", "shadow", "real", "twin", "given"];
  names.push("real-solid", "twin-solid", "given-solid");
  return Object.fromEntries(names.map((name) => [name, read(name)]));
}

const cssColour = (colour) => `rgb(${colour.map(Math.round).join(",")})`;

/** A round length in metres that puts a dozen or so squares across the view. */
function gridSpacing(camera) {
  const rough = camera.halfWidth / 8;
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
}

function pathThrough(polygons) {
  const path = new Path2D();
  for (const polygon of polygons) {
    polygon.forEach(([x, y], index) => (index ? path.lineTo(x, y) : path.moveTo(x, y)));
  }
  return path;
}

const dropOnto = (plane, point) =>
  subtract(point, scale(plane.normal, dot(plane.normal, subtract(point, plane.origin))));

class View {
  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
  }

  /** Draw `row` of the track called `series`, with the real pose as a ghost unless that is the one. */
  draw({ scene, framing, orbit, row, palette }, series) {
    this.fit();
    const { canvas, context } = this;
    this.camera = makeCamera(framing, orbit, row, canvas.width, canvas.height);
    this.palette = palette;
    context.globalAlpha = 1;
    context.fillStyle = cssColour(palette.stage);
    context.fillRect(0, 0, canvas.width, canvas.height);

    const track = scene.tracks[series];
    scene.scenery.forEach((piece) => this.drawScenery(piece));
    scene.walls.forEach((wall) => this.drawGrid(wall));
    if (scene.floor) this.drawFloor(scene, track, row);
    if (series !== "real") this.drawTrails(scene, "real", row, 0.45);
    this.drawTrails(scene, series, row, 0.9);
    this.rasterise(scene.objects, track, row, (shape, normal) => this.shade(shape, normal, series));
    this.raster.crease();
    this.raster.flush(context, 1);
    if (series !== "real") {
      this.rasterise(scene.moving, scene.tracks.real, row, () => palette.real);
      this.raster.hollow(DENSITY);
      this.raster.flush(context, 0.7);
    }
  }

  fit() {
    const width = DENSITY * Math.max(this.canvas.clientWidth, 100);
    if (this.raster?.image.width === width) return;
    Object.assign(this.canvas, { width, height: Math.round(width / ASPECT) });
    this.raster = new Raster(width, this.canvas.height);
  }

  /** Shapes left in MuJoCo's default grey take the colour of their series, a shade apart for neighbours. */
  shade(shape, normal, series) {
    const unpainted = shape.colour.every((channel) => channel === 0.5);
    const own = mix(this.palette[`${series}-solid`], [255, 255, 255], shape.body % 2 ? 0 : 0.3);
    const lit = 0.76 + 0.34 * dot(normal, this.camera.light);
    const colour = unpainted ? own : scale(shape.colour, 255);
    return colour.map((channel) => clamp(channel * lit, 0, 255));
  }

  rasterise(shapes, track, row, colourOf, move = (point) => point) {
    for (const shape of shapes) {
      const pose = track[shape.body][row];
      if (!pose) continue;
      const points = shape.vertices.map((vertex) => this.camera.project(move(place(pose, vertex))));
      shape.faces.forEach(([a, b, c], index) => {
        if (!points[a] || !points[b] || !points[c]) return;
        const normal = rotate(pose.rotation, shape.normals[index]);
        this.raster.triangle(points[a], points[b], points[c], normal, colourOf(shape, normal));
      });
    }
  }

  /** Triangles of one shade are filled as one path, or seams would show between them. */
  drawScenery({ vertices, faces, normals }) {
    const { camera, context } = this;
    const shades = [[], [], [], [], [], []];
    faces.forEach((face, index) => {
      const corners = face.map((corner) => vertices[corner]);
      if (dot(normals[index], subtract(camera.eye, corners[0])) <= 0) return;
      const darkness = clamp(1 - dot(normals[index], camera.light), 0, 1);
      shades[Math.round(darkness * (shades.length - 1))].push(camera.projectPolygon(corners));
    });
    context.fillStyle = cssColour(this.palette.grid);
    shades.forEach((polygons, darkness) => {
      context.globalAlpha = 0.1 + 0.07 * darkness;
      context.fill(pathThrough(polygons));
    });
  }

  drawFloor({ floor, objects }, track, row) {
    const { camera, context } = this;
    context.save();
    if (floor.outline) context.clip(pathThrough(floor.outline.map(camera.projectPolygon)));
    this.drawGrid(floor);
    this.rasterise(objects, track, row, () => this.palette.shadow, (point) => dropOnto(floor, point));
    this.raster.flush(context, 0.2);
    context.restore();
  }

  /** Lines fixed to the plane, fading with distance from what the camera looks at. */
  drawGrid({ origin, normal }) {
    const { camera, context } = this;
    const spacing = gridSpacing(camera);
    const reach = Math.ceil((2.2 * camera.halfWidth) / spacing);
    const across = unit(cross(Math.abs(normal[1]) < 0.9 ? [0, 1, 0] : [1, 0, 0], normal));
    const along = cross(normal, across);
    const [u0, v0] = [across, along].map((axis) => dot(axis, subtract(camera.target, origin)) / spacing);
    const node = (u, v) =>
      camera.project(add(origin, scale(add(scale(across, u), scale(along, v)), spacing)));
    const shades = Array.from({ length: GRID_SHADES }, () => []);
    for (let u = Math.floor(u0) - reach; u <= u0 + reach; u++) {
      for (let v = Math.floor(v0) - reach; v <= v0 + reach; v++) {
        const shade = shades[Math.floor((GRID_SHADES * Math.hypot(u - u0, v - v0)) / reach)];
        const corner = shade && [node(u + 1, v), node(u, v), node(u, v + 1)];
        if (corner?.every(Boolean)) shade.push(corner);
      }
    }
    context.strokeStyle = cssColour(this.palette.grid);
    context.lineWidth = 0.8 * DENSITY;
    shades.forEach((lines, index) => {
      context.globalAlpha = 0.8 * (1 - index / GRID_SHADES) ** 1.6;
      context.stroke(pathThrough(lines));
    });
  }

  /** Each trail's path: firm as far as `row`, dotted from there on, and broken at holes. */
  drawTrails(scene, series, row, opacity) {
    const { camera, context } = this;
    const stroke = (points, dashes) => {
      const runs = [[]];
      points.forEach((point) => (point ? runs.at(-1).push(point) : runs.push([])));
      context.setLineDash(dashes);
      context.stroke(pathThrough(runs));
    };
    // Dashing a line that a divergence has sent far out of the view would take very long.
    const inReach = (point) => point && Math.hypot(point[0], point[1]) < 8 * this.canvas.width;
    context.save();
    context.strokeStyle = cssColour(this.palette[series]);
    context.lineWidth = 1.5 * DENSITY;
    context.lineJoin = context.lineCap = "round";
    for (const { body, point } of scene.trails) {
      const projected = scene.tracks[series][body].map((pose) => pose && camera.project(place(pose, point)));
      const points = projected.map((each) => (inReach(each) ? each : null));
      context.globalAlpha = opacity;
      stroke(points.slice(0, row + 1), []);
      context.globalAlpha = 0.6 * opacity;
      stroke(points.slice(row).reverse(), [0.1, 4 * DENSITY]);
    }
    context.restore();
  }
}
