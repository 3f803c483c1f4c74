// The hybrid step: MuJoCo for everything continuous, an impact law for impacts.
// docs/simulator.md explains the method.
#ifndef CAROM_H_
#define CAROM_H_

#include <stdbool.h>
#include <stdint.h>

#include <mujoco/mujoco.h>

#include "vec3.h"

// Surfaces nearer than this, in metres, share an impact.
#define TOUCH_DISTANCE 1e-4
#define FLAT_COSINE 0.9998  // about one degree
#define GRAVITY 9.81

// What carom adds to one <pair> of the model. The order is that of LAW in quantities.py.
typedef struct {
  mjtNum restitution;             // at 1 m/s; negative where the pair has no impact law
  mjtNum restitution_exponent;
  mjtNum tangential_restitution;
  mjtNum impact_friction_ratio;   // friction in an impact over friction in sliding
  mjtNum tangential_stiffness;    // over the normal one; zero for a rigid law
  mjtNum tangential_damping;      // the damping ratio of that spring
  mjtNum face_spread;             // zero leaves sliding to MuJoCo
  mjtNum friction_slope;          // the share by which sliding friction grows with each m/s of slip
} Law;

// What a pair remembers between steps. All zero at a reset.
typedef struct {
  mjtNum soft_until;  // the pair counts as being in soft contact until this time
  mjtNum rebounding;  // nonzero from an impact until its contacts have parted
  mjtNum impacts;     // how many it has had
} PairState;

// A flat face of a geom, in the geom's frame and in units of its bounding radius. See faces.py.
#define FACE_POINTS 24
typedef struct {
  mjtNum geom;
  mjtNum normal[3];
  mjtNum centre[3];
  mjtNum points[FACE_POINTS][4];  // offset from the centre, and share of the area
} Face;

// One simulation while a thread steps it.
typedef struct {
  mjModel m;  // a shallow copy, so that the step may be shortened without a race
  mjData* d;
  const Law* laws;
  PairState* pairs;
  const Face* faces;
  int nface;
  bool hybrid;
  bool clear;  // no impact can occur within the next step
  int64_t steps;
  mjtNum* qpos_before;  // the state at the start of the last advance
  mjtNum* qvel_before;
} World;

// contact.c
int find_pair(const mjModel* m, const mjContact* contact);
void relative_motion(const World* w, const int geom[2], const mjtNum point[3], const mjtNum* rate,
                     mjtNum linear[3], mjtNum angular[3]);
void contact_velocity(const World* w, const mjContact* contact, mjtNum velocity[3]);
int contact_line(const World* w, const mjContact* contact, mjContact points[2]);
void mark_soft(World* w, int pair);
mjtNum impact_threshold(const World* w, int pair, const mjtNum normal[3], mjtNum slip);

// touch.c
mjtNum time_to_impact(World* w, mjtNum horizon);

// law.c
typedef struct {
  mjtNum target[3];  // the relative velocity sought: normal, then two tangents
  mjtNum friction;
} Rebound;
Rebound classical_rebound(const Law* law, const mjtNum before[3], mjtNum friction);
void compliant_impulse(const Law* law, const mjtNum before[3], const mjtNum inverse_mass[9], mjtNum friction,
                       mjtNum impulse[3]);
void coulomb_sweep(const Rebound* rebound, const mjtNum velocity[3], const mjtNum inverse_mass[9],
                   mjtNum impulse[3]);

// impact.c
void resolve_impact(World* w, mjtNum lead);

// sliding.c
typedef struct Slide Slide;
Slide* take_over_sliding(World* w, mjtNum dt, int* count);
void solve_with_sliding(World* w, Slide* slides, int count, mjtNum dt);

// flight.c
void correct_free_bodies(World* w, mjtNum dt);

// step.c
void open_world(World* w);
void close_world(World* w);
mjtNum advance(World* w, mjtNum remaining, int attempt);
void step(World* w);
bool diverged(const World* w);

// rollout.c
typedef struct {
  const mjtNum* times;  // when to sample, from zero
  int64_t ntime;
  const mjtNum* command_times;
  const mjtNum* commands;  // (ncommand, nu), each held until the next
  int64_t ncommand;
  const int64_t* bodies;  // whose pose and velocity to sample
  int64_t nbody;
  bool stop_at_rest;
  mjtNum* samples;  // (ntime, sample_width)
} Rollout;
int64_t sample_width(const mjModel* m, int64_t nbody);
void roll_out(World* w, const Rollout* rollout);

#endif  // CAROM_H_
