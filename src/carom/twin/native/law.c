// The classical impact laws, in the contact frame. They know no shapes.
#include <math.h>

#include "carom.h"

// Steps for each radian of a compliant contact's fastest oscillation.
#define STEPS_PER_RADIAN 8

// e = e1^(v^k) stays within [0, 1]. For e1 near 1, 1 - e grows as v^k: k is 1/5 for
// viscoelastic spheres and 1 for a Hunt-Crossley contact.
mjtNum restitution_at(const Law* law, mjtNum approach) {
  return pow(law->restitution, pow(approach, law->restitution_exponent));
}

static mjtNum stiffest_tangent(const mjtNum W[9]) {
  return 0.5 * (W[4] + W[8]) + norm2(0.5 * (W[4] - W[8]), W[5]);
}

// Newton's restitution along the normal, and Walton's (1993) across it: a contact that grips
// reverses a share of its slip. With a zero exponent and no tangential part this is Newton-Coulomb.
Rebound classical_rebound(const Law* law, const mjtNum before[3], mjtNum friction) {
  mjtNum normal = restitution_at(law, -before[0]);
  mjtNum tangential = law->tangential_restitution;
  return (Rebound){
      .target = {-normal * before[0], -tangential * before[1], -tangential * before[2]},
      .friction = friction * law->impact_friction_ratio,
  };
}

// The impact followed through in time, so that slip may stop or reverse part of the way: Stronge's lumped
// model (Impact Mechanics, 2000, chapter 5). Along the normal is a spring that gives back e^2 of its work,
// and across it a spring in series with Coulomb friction, to which a damper is added here.
// The bodies do not move meanwhile, so only the ratio of the stiffnesses matters, and the normal one is 1.
void compliant_impulse(const Law* law, const mjtNum before[3], const mjtNum inverse_mass[9], mjtNum friction,
                       mjtNum impulse[3]) {
  const mjtNum* W = inverse_mass;
  mjtNum e = mjMAX(restitution_at(law, -before[0]), 0.002), stiffness = law->tangential_stiffness;
  mjtNum across = mjMAX(stiffest_tangent(W), 1e-9 * W[0]);
  mjtNum damping = 2 * law->tangential_damping * sqrt(stiffness / across);
  mjtNum step = 1 / (STEPS_PER_RADIAN * sqrt(mjMAX(W[0], stiffness * across)));
  mjtNum velocity[3] = {before[0], before[1], before[2]}, stretch[2] = {0}, energy = 0;
  friction *= law->impact_friction_ratio;
  mju_zero3(impulse);
  for (int i = 0; i < 4000; i++) {
    bool parting = velocity[0] >= 0;
    mjtNum returned = parting ? e * e : 1, dt = parting ? step * e : step, force[3], rate[3];
    force[0] = mjMAX(sqrt(2 * energy) - 0.5 * dt * velocity[0] / returned, 0.5 * sqrt(2 * energy));
    for (int k = 0; k < 2; k++) {
      force[k + 1] = -stiffness * (stretch[k] + 0.5 * dt * velocity[k + 1]) - damping * velocity[k + 1];
    }
    mjtNum size = norm2(force[1], force[2]), limit = friction * force[0];
    if (size > limit) mju_scl(force + 1, force + 1, limit / size, 2);
    multiply3(rate, W, force);

    // A step ends exactly where the compression does, and where the spring is spent.
    bool turns = !parting && velocity[0] + dt * rate[0] > 0;
    if (turns) dt = -velocity[0] / rate[0];
    mjtNum work = -force[0] * dt * (velocity[0] + 0.5 * dt * rate[0]) / returned;
    bool spent = energy + work <= 0;
    if (spent) dt *= work < 0 ? -energy / work : 0;
    energy += work;
    for (int k = 0; k < 2; k++) stretch[k] += dt * (velocity[k + 1] + 0.5 * dt * rate[k + 1]);
    size = stiffness * norm2(stretch[0], stretch[1]);
    if (size > limit) mju_scl(stretch, stretch, limit / size, 2);
    add_scaled3(velocity, rate, dt);
    add_scaled3(impulse, force, dt);
    if (turns) velocity[0] = 0;
    if (spent) return;
  }
}

// One Gauss-Seidel update of a contact's impulse toward the rebound, within Coulomb's cone.
// `velocity` includes the effect of `impulse` so far. The inverse mass J M^-1 J' may be singular.
void coulomb_sweep(const Rebound* rebound, const mjtNum velocity[3], const mjtNum inverse_mass[9],
                   mjtNum impulse[3]) {
  const mjtNum* W = inverse_mass;
  mjtNum normal = mjMAX(0, impulse[0] + (rebound->target[0] - velocity[0]) / W[0]);
  mjtNum added = normal - impulse[0];
  impulse[0] = normal;

  // One step size for both tangents keeps the friction exactly opposed to the slip.
  mjtNum stiffest = stiffest_tangent(W);
  if (stiffest < 1e-9 * W[0]) return;
  for (int k = 1; k < 3; k++) {
    impulse[k] += (rebound->target[k] - velocity[k] - W[3 * k] * added) / stiffest;
  }
  mjtNum size = norm2(impulse[1], impulse[2]), limit = rebound->friction * normal;
  if (size > limit) mju_scl(impulse + 1, impulse + 1, limit / size, 2);
}
