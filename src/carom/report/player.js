// The replay's controls: they change `state`, and `draw` shows it in both views and on the plots.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("replay-data").textContent);
const shapes = unpackShapes(data);
const views = { real: new View(byId("real-view")), twin: new View(byId("twin-view")) };
const state = { palette: readPalette(), predicted: "twin", row: 0, animation: null };

const lastRow = () => state.scene.time.length - 1;
const duration = () => state.scene.time.at(-1) - state.scene.time[0];
const rowAt = (time) => Math.max(0, state.scene.time.findLastIndex((each) => each <= time));

function draw() {
  const { scene, row } = state;
  const isMissing = (series) => scene.moving.some((shape) => !scene.tracks[series][shape.body][row]);
  views.real.draw(state, "real");
  views.twin.draw(state, state.predicted);
  byId("real-status").textContent = isMissing("real") ? "not recorded here" : "";
  byId("twin-status").textContent = isMissing(state.predicted) ? "no prediction here" : "";
  const spacing = gridSpacing(views.real.camera);
  const size = spacing < 1 ? `${+(1000 * spacing).toPrecision(1)} mm` : `${spacing} m`;
  byId("grid-size").textContent = scene.floor ? ` · grid ${size}` : "";

  const time = `${scene.time[row].toFixed(3)} s`;
  byId("time").textContent = time;
  byId("scrubber").value = row;
  byId("scrubber").setAttribute("aria-valuetext", time);
  const at = `${(100 * (scene.time[row] - scene.time[0])) / (duration() || 1)}%`;
  for (const cursor of state.plots.querySelectorAll(".cursor")) {
    cursor.setAttribute("x1", at);
    cursor.setAttribute("x2", at);
  }
}

function pause() {
  cancelAnimationFrame(state.animation);
  state.animation = null;
  byId("play").textContent = "Play";
}

function play() {
  if (state.row === lastRow()) state.row = 0;
  let time = state.scene.time[state.row];
  let previous;
  function advance(now) {
    // The cap keeps a tab that was in the background from jumping ahead.
    time += Math.min((now - (previous ?? now)) / 1000, 0.25) * byId("speed").value;
    previous = now;
    state.row = rowAt(time);
    draw();
    if (state.row === lastRow()) pause();
    else state.animation = requestAnimationFrame(advance);
  }
  state.animation = requestAnimationFrame(advance);
  byId("play").textContent = "Pause";
}

function seek(row) {
  pause();
  state.row = row;
  draw();
}

function showEpisode() {
  const index = byId("episode").selectedIndex;
  document.querySelectorAll(".clip").forEach((plots, each) => (plots.hidden = each !== index));
  state.plots = byId(`traces-${index}`);
  state.scene = buildScene(data.clips[index], shapes, data.poseSteps);
  state.framing = frameMotion(state.scene, state.predicted);
  state.orbit = { ...state.framing.home };
  byId("scrubber").max = lastRow();
  // In the first row every prediction equals the recording, so a later one makes a more telling still.
  seek(Math.floor(lastRow() / 3));
}

function showPrediction() {
  const given = byId("show-given").checked;
  state.predicted = given ? "given" : "twin";
  state.framing = frameMotion(state.scene, state.predicted);
  byId("twin-label").textContent = given ? "Model as given" : "Twin";
  byId("twin-label").className = `key ${state.predicted}`;
  draw();
}

function turn(across, down) {
  state.orbit.azimuth -= across;
  state.orbit.elevation = clamp(state.orbit.elevation + down, -0.6, Math.PI / 2);
  draw();
}

function zoom(factor) {
  state.orbit.zoom = clamp(state.orbit.zoom * factor, 0.2, 20 * state.framing.home.zoom);
  draw();
}

function resetView() {
  state.orbit = { ...state.framing.home };
  draw();
}

/** Call `move` with each event of a drag on `element`, and the event before it. */
function onDrag(element, move) {
  let previous;
  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    move(event, (previous = event));
  });
  element.addEventListener("pointermove", (event) => {
    if (!element.hasPointerCapture(event.pointerId) || event.pointerId !== previous.pointerId) return;
    move(event, previous);
    previous = event;
  });
}

const KEYS = {
  ArrowLeft: () => turn(-0.1, 0),
  ArrowRight: () => turn(0.1, 0),
  ArrowUp: () => turn(0, -0.1),
  ArrowDown: () => turn(0, 0.1),
  "+": () => zoom(1.25),
  "-": () => zoom(0.8),
};

for (const { canvas } of Object.values(views)) {
  onDrag(canvas, (now, before) => turn((now.x - before.x) / 150, (now.y - before.y) / 150));
  canvas.addEventListener("keydown", (event) => {
    if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    KEYS[event.key]();
  });
  // The wheel goes on scrolling the page until a view is clicked. A pinch arrives with the control key.
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && document.activeElement !== canvas) return;
    event.preventDefault();
    zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 200));
  });
}

for (const plot of document.querySelectorAll(".clip .plot > svg")) {
  onDrag(plot, (event) => {
    const { left, width } = plot.getBoundingClientRect();
    seek(rowAt(state.scene.time[0] + (duration() * (event.clientX - left)) / width));
  });
}

function repaint() {
  state.palette = readPalette();
  draw();
}

byId("episode").addEventListener("change", showEpisode);
byId("show-given").addEventListener("change", showPrediction);
byId("scrubber").addEventListener("input", (event) => seek(event.target.valueAsNumber));
byId("play").addEventListener("click", () => (state.animation === null ? play() : pause()));
byId("zoom-in").addEventListener("click", () => zoom(1.25));
byId("zoom-out").addEventListener("click", () => zoom(0.8));
byId("reset-view").addEventListener("click", resetView);
matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", repaint);
addEventListener("resize", draw);

document.body.classList.add("live");
showEpisode();
