// The classical impact laws, in the contact frame. They know no shapes.
#include <math.h>

#include "carom.h"

// Newton's restitution along the normal, and Walton's (1993) across it: a contact that grips
// reverses a share of its slip. With a zero exponent and no tangential part this is Newton-Coulomb.
Rebound classical_rebound(const Law* law, const mjtNum before[3], mjtNum friction) {
  // e = e1^(v^k) stays within [0, 1]. For e1 near 1, 1 - e grows as v^k: k is 1/5 for
  // viscoelastic spheres and 1 for a Hunt-Crossley contact.
  mjtNum normal = pow(law->restitution, pow(-before[0], law->restitution_exponent));
  mjtNum tangential = law->tangential_restitution;
  return (Rebound){
      .target = {-normal * before[0], -tangential * before[1], -tangential * before[2]},
      .friction = friction * law->impact_friction_ratio,
  };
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
  mjtNum stiffest = 0.5 * (W[4] + W[8]) + hypot(0.5 * (W[4] - W[8]), W[5]);
  if (stiffest < 1e-9 * W[0]) return;
  for (int k = 1; k < 3; k++) {
    impulse[k] += (rebound->target[k] - velocity[k] - W[3 * k] * added) / stiffest;
  }
  mjtNum size = hypot(impulse[1], impulse[2]), limit = rebound->friction * normal;
  if (size > limit) mju_scl(impulse + 1, impulse + 1, limit / size, 2);
}
