// The planar kernel: a round striker and a convex block that slides on a level plane. It shares the twin's
// impact laws and its friction over the face, and takes steps as long as the motion allows.
#include <math.h>

#include "carom.h"

#define LONGEST_STEP 0.025
#define SHORTEST_STEP 0.001
#define AT_REST 0.003

typedef struct {
  mjtNum place[3], speed[3];  // x, y and heading of the block's centre of mass
  mjtNum tool[2], tool_speed[2];
} State;

// The block's acceleration at this heading and speed.
static void slide(const Planar* p, mjtNum heading, const mjtNum speed[3], mjtNum rate[3]) {
  mjtNum c = cos(heading), s = sin(heading), force[3] = {0}, total = 0;
  mjtNum vx = c * speed[0] + s * speed[1], vy = c * speed[1] - s * speed[0];
  mjtNum lean[2] = {-p->face_centre[0], -p->face_centre[1]};
  const mjtNum* inverse = p->face_inverse_moment;
  mjtNum gx = inverse[0] * lean[0] + inverse[1] * lean[1], gy = inverse[2] * lean[0] + inverse[3] * lean[1];
  for (int i = 0; i < FACE_POINTS; i++) {
    const mjtNum* point = p->face[i];
    mjtNum x = p->face_centre[0] + point[0], y = p->face_centre[1] + point[1];
    mjtNum ux = vx - speed[2] * y, uy = vy + speed[2] * x, slip = norm2(ux, uy);
    mjtNum pressure = point[2] * mjMAX(0, 1 + gx * point[0] + gy * point[1]);
    mjtNum resistance = pressure * mjMAX(0.1, 1 + p->slope * slip) / (slip + 1e-9);
    force[0] -= resistance * ux;
    force[1] -= resistance * uy;
    force[2] -= resistance * (x * uy - y * ux);
    total += pressure;
  }
  scale3(force, force, p->table_friction / total);
  mjtNum drag[2] = {c * force[0] - s * force[1], s * force[0] + c * force[1]};
  for (int k = 0; k < 2; k++) rate[k] = drag[k] * -p->gravity[2] + p->gravity[k];
  rate[2] = force[2] * -p->gravity[2] * p->mass / p->inertia;
}

// The gap to the striker, the normal into the block, and the arm from its centre to the contact.
static mjtNum nearest(const Planar* p, const mjtNum* outline, int corners, const State* x, mjtNum normal[2],
                      mjtNum arm[2]) {
  mjtNum c = cos(x->place[2]), s = sin(x->place[2]), dx = x->tool[0] - x->place[0], dy = x->tool[1] - x->place[1];
  mjtNum px = c * dx + s * dy, py = c * dy - s * dx, least = mjMAXVAL, bx = 0, by = 0;
  for (int i = 0; i < corners; i++) {
    const mjtNum *a = outline + 2 * i, *b = outline + 2 * ((i + 1) % corners);
    mjtNum ex = b[0] - a[0], ey = b[1] - a[1];
    mjtNum along = ((px - a[0]) * ex + (py - a[1]) * ey) / (ex * ex + ey * ey + 1e-30);
    along = mjMIN(1, mjMAX(0, along));
    mjtNum qx = a[0] + along * ex - px, qy = a[1] + along * ey - py, square = qx * qx + qy * qy;
    if (square < least) least = square, bx = qx, by = qy;
  }
  mjtNum distance = sqrt(least) + 1e-15;
  normal[0] = (c * bx - s * by) / distance;
  normal[1] = (s * bx + c * by) / distance;
  mjtNum to_contact = (distance - p->rounding + p->tool_radius) / 2;
  arm[0] = dx + to_contact * normal[0];
  arm[1] = dy + to_contact * normal[1];
  return distance - p->rounding - p->tool_radius - p->margin;
}

static void strike(const Planar* p, const mjtNum* base, const mjtNum n[2], const mjtNum arm[2],
                   const mjtNum relative[2], State* x) {
  mjtNum axes[2][2] = {{n[0], n[1]}, {-n[1], n[0]}}, lever[2], impulse[4] = {0};
  Impact impact = {.friction = p->tool_friction, .inverse_inertia = 1 / p->tilt_inertia};
  for (int i = 0; i < 2; i++) {
    lever[i] = arm[0] * axes[i][1] - arm[1] * axes[i][0];
    impact.velocity[i] = mju_dot(axes[i], relative, 2);
    for (int j = 0; j <= i; j++) {
      mjtNum entry = (i == j) / p->mass + lever[i] * lever[j] / p->inertia;
      for (int k = 0; k < 2; k++) entry += axes[i][k] * axes[j][k] * p->tool_inverse_mass[k];
      impact.inverse_mass[3 * i + j] = impact.inverse_mass[3 * j + i] = entry;
    }
  }
  impact.inverse_mass[8] = 1 / p->mass + mju_dot(arm, arm, 2) / p->tilt_inertia;

  bool pushed = impact.velocity[0] > -SLOWEST_IMPACT;
  if (!pushed && gives_impulse(&p->law)) {
    contact_law(&p->law, base, &impact, impulse);
  } else {
    Rebound rebound = {.friction = p->tool_friction};
    if (!pushed) rebound = classical_rebound(&p->law, impact.velocity, p->tool_friction);
    for (int sweep = 0; sweep < 60; sweep++) {
      mjtNum velocity[3];
      multiply3(velocity, impact.inverse_mass, impulse);
      add3(velocity, impact.velocity);
      coulomb_sweep(&rebound, velocity, impact.inverse_mass, impulse);
    }
  }
  for (int k = 0; k < 2; k++) {
    mjtNum push = impulse[0] * axes[0][k] + impulse[1] * axes[1][k];
    x->speed[k] += push / p->mass;
    x->speed[2] += impulse[k] * lever[k] / p->inertia;
    if (!p->braking) x->tool_speed[k] -= push * p->tool_inverse_mass[k];
  }
}

// A driven tool keeps its speed for `coast` more seconds and then brakes. Any other is damped.
static void move_tool(const Planar* p, mjtNum dt, mjtNum coast, State* x) {
  mjtNum size = norm2(x->tool_speed[0], x->tool_speed[1]) + 1e-30;
  for (int k = 0; k < 2; k++) {
    mjtNum start = x->tool_speed[k], decay = p->tool_damping[k] * dt + 1e-9;
    if (p->braking) {
      mjtNum steady = mju_clip(coast, 0, dt), slowing = fmin(dt - steady, size / p->braking);
      x->tool_speed[k] = start * (1 - p->braking * slowing / size);
      x->tool[k] += start * steady + slowing * (start + x->tool_speed[k]) / 2;
    } else {
      mjtNum lost = copysign(fmin(p->tool_drag[k] * dt, fabs(start) * exp(-decay)), start);
      x->tool_speed[k] = start * exp(-decay) - lost;
      x->tool[k] += dt * (start * -expm1(-decay) / decay - lost / 2);
    }
  }
}

// `shot` is the tool's place and velocity from the block's centre of mass, and for how long a driven one
// coasts. `end` gets the block's shift and turn when all is at rest, and the speed it has if time runs out.
void planar_strike(const Planar* p, const mjtNum* outline, int corners, const mjtNum* base, const mjtNum shot[5],
                   mjtNum end[4]) {
  State x = {.tool = {shot[0], shot[1]}, .tool_speed = {shot[2], shot[3]}};
  mjtNum slowing = p->table_friction * -p->gravity[2] + 1e-9, gyration = sqrt(p->inertia / p->mass), pace = 0;
  for (mjtNum time = 0, dt; time < p->duration; time += dt) {
    mjtNum normal[2], arm[2], gap = nearest(p, outline, corners, &x, normal, arm);
    mjtNum relative[2] = {x.speed[0] - x.speed[2] * arm[1] - x.tool_speed[0],
                          x.speed[1] + x.speed[2] * arm[0] - x.tool_speed[1]};
    mjtNum approach = -mju_dot(relative, normal, 2);
    if (gap < 1e-5 && approach > 1e-4) {
      strike(p, base, normal, arm, relative, &x);
      approach = 0;
    }
    pace = norm2(norm2(x.speed[0], x.speed[1]), x.speed[2] * gyration);
    mjtNum tool_pace = norm2(x.tool_speed[0], x.tool_speed[1]);
    if (pace < AT_REST) mju_zero3(x.speed), pace = 0;
    if (!pace && tool_pace < AT_REST) break;

    dt = fmin(LONGEST_STEP, fmax(SHORTEST_STEP, gap / (tool_pace + 2.5 * pace)));
    if (pace) dt = fmin(dt, 0.4 * pace / slowing);
    if (approach > 1e-4) dt = fmin(dt, gap / approach + 1e-6);
    move_tool(p, dt, shot[4] - time, &x);
    if (!pace) continue;
    mjtNum rate[3], middle[3];
    slide(p, x.place[2], x.speed, rate);
    mju_addScl3(middle, x.speed, rate, dt / 2);
    slide(p, x.place[2] + x.speed[2] * dt / 2, middle, rate);
    add_scaled3(x.place, x.speed, dt / 2);
    add_scaled3(x.speed, rate, dt);
    add_scaled3(x.place, x.speed, dt / 2);
  }
  mju_copy3(end, x.place);
  end[3] = pace;
}
