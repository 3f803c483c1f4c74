// Triangles to pixels with a depth buffer, which a 2D canvas lacks and links that overlap need.

class Raster {
  constructor(width, height) {
    this.canvas = Object.assign(document.createElement("canvas"), { width, height });
    this.image = new ImageData(width, height);
    this.pixels = new Uint32Array(this.image.data.buffer);
    this.nearness = new Float32Array(width * height);
    this.facets = new Uint32Array(width * height);
    this.reset();
  }

  /** The rectangle drawn in is tracked, so that the cost follows the objects' size and not the view's. */
  reset() {
    this.normals = [];
    [this.left, this.top, this.right, this.bottom] = [Infinity, Infinity, 0, 0];
  }

  /** Fill a triangle of projected points, if it faces the camera. */
  triangle(a, b, c, normal, [red, green, blue]) {
    const area = (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1]);
    if (!(area < 0)) return;
    const { width, height } = this.image;
    const { pixels, nearness, facets } = this;
    const facet = this.normals.push(normal) - 1;
    const colour = (255 << 24) | (blue << 16) | (green << 8) | red;
    const perX = ((b[2] - a[2]) * (c[1] - a[1]) - (c[2] - a[2]) * (b[1] - a[1])) / area;
    const perY = ((c[2] - a[2]) * (b[0] - a[0]) - (b[2] - a[2]) * (c[0] - a[0])) / area;
    const [first, middle, last] = [a, b, c].sort((p, q) => p[1] - q[1]);
    const edge = (p, q, y) => p[0] + ((q[0] - p[0]) * (y - p[1])) / (q[1] - p[1]);
    for (let y = Math.max(0, Math.ceil(first[1])); y < Math.min(height, last[1]); y++) {
      const long = edge(first, last, y);
      const short = y < middle[1] ? edge(first, middle, y) : edge(middle, last, y);
      const start = Math.max(0, Math.ceil(Math.min(long, short)));
      const end = Math.min(width, Math.ceil(Math.max(long, short)));
      if (start >= end) continue;
      let value = a[2] + perX * (start - a[0]) + perY * (y - a[1]);
      for (let index = y * width + start; index < y * width + end; index++, value += perX) {
        if (value > nearness[index]) {
          nearness[index] = value;
          pixels[index] = colour;
          facets[index] = facet;
        }
      }
      this.left = Math.min(this.left, start);
      this.right = Math.max(this.right, end);
      this.top = Math.min(this.top, y);
      this.bottom = Math.max(this.bottom, y + 1);
    }
  }

  /** Darken sharp edges, without which two faces that catch the same light would merge. */
  crease() {
    const { width, data } = this.image;
    const { facets, nearness, normals } = this;
    const isSharp = (here, there) =>
      !nearness[there] ||
      (facets[here] !== facets[there] && dot(normals[facets[here]], normals[facets[there]]) < 0.75);
    for (let y = this.top; y < this.bottom; y++) {
      for (let index = y * width + this.left; index < y * width + this.right; index++) {
        if (!nearness[index]) continue;
        const beside = isSharp(index, index - 1) || isSharp(index, index + 1);
        if (!beside && !isSharp(index, index - width) && !isSharp(index, index + width)) continue;
        for (let channel = 0; channel < 3; channel++) data[4 * index + channel] *= 0.72;
      }
    }
  }

  /** Make what has been drawn nearly transparent, except for a rim `thickness` pixels wide. */
  hollow(thickness) {
    const { width, data } = this.image;
    const isEmpty = (index) => this.nearness[index] === 0;
    for (let y = this.top; y < this.bottom; y++) {
      for (let index = y * width + this.left; index < y * width + this.right; index++) {
        if (isEmpty(index)) continue;
        const beside = isEmpty(index - thickness) || isEmpty(index + thickness);
        const rim = beside || isEmpty(index - thickness * width) || isEmpty(index + thickness * width);
        if (!rim) data[4 * index + 3] = 20;
      }
    }
  }

  /** Lay what has been drawn over a canvas of the same size, and start afresh. */
  flush(context, opacity) {
    if (this.right > this.left) {
      const area = [this.left, this.top, this.right - this.left, this.bottom - this.top];
      this.canvas.getContext("2d").putImageData(this.image, 0, 0, ...area);
      context.globalAlpha = opacity;
      context.drawImage(this.canvas, ...area, ...area);
      const rows = [this.top * this.image.width, this.bottom * this.image.width];
      this.pixels.fill(0, ...rows);
      this.nearness.fill(0, ...rows);
    }
    this.reset();
  }
}
