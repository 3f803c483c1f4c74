// MuJoCo's helpers for 3-vectors, inline. Calling them in its library took an eighth of the step's time.
#ifndef CAROM_VEC3_H_
#define CAROM_VEC3_H_

#include <math.h>

#include <mujoco/mujoco.h>

static inline mjtNum dot3(const mjtNum a[3], const mjtNum b[3]) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

static inline mjtNum norm3(const mjtNum a[3]) { return sqrt(dot3(a, a)); }

static inline mjtNum norm2(mjtNum x, mjtNum y) { return sqrt(x * x + y * y); }

static inline void cross3(mjtNum out[3], const mjtNum a[3], const mjtNum b[3]) {
  mjtNum x = a[1] * b[2] - a[2] * b[1], y = a[2] * b[0] - a[0] * b[2], z = a[0] * b[1] - a[1] * b[0];
  out[0] = x, out[1] = y, out[2] = z;
}

static inline void scale3(mjtNum out[3], const mjtNum a[3], mjtNum factor) {
  for (int k = 0; k < 3; k++) out[k] = a[k] * factor;
}

static inline void subtract3(mjtNum out[3], const mjtNum a[3], const mjtNum b[3]) {
  for (int k = 0; k < 3; k++) out[k] = a[k] - b[k];
}

static inline void add_scaled3(mjtNum sum[3], const mjtNum a[3], mjtNum factor) {
  for (int k = 0; k < 3; k++) sum[k] += a[k] * factor;
}

static inline void add3(mjtNum sum[3], const mjtNum a[3]) { add_scaled3(sum, a, 1); }

static inline void multiply3(mjtNum out[3], const mjtNum matrix[9], const mjtNum a[3]) {
  mjtNum x = dot3(matrix, a), y = dot3(matrix + 3, a), z = dot3(matrix + 6, a);
  out[0] = x, out[1] = y, out[2] = z;
}

#endif  // CAROM_VEC3_H_
