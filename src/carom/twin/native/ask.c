// From a contact of the simulation to what a pair's law is shown, and back to an impulse.
#include <math.h>

#include "carom.h"

bool gives_impulse(const Law* law) { return law->tangential_stiffness > 0 || law->clash_dampratio > 0; }

// The impulse of the pair's own network: that which gives the struck body's point its predicted velocity.
static void ask_clash(const World* w, int pair, const mjContact* contact, const Impact* impact,
                      mjtNum impulse[3]) {
  const mjModel* m = &w->m;
  const mjData* d = w->d;
  int body = w->nets[pair].body, side = m->body_weldid[m->geom_bodyid[contact->geom[1]]] == body;
  int other = m->body_weldid[m->geom_bodyid[contact->geom[!side]]];
  const mjtNum* c = d->crb + 10 * body;
  mjtNum sign = side ? 1 : -1;
  Strike strike = {.orientation = d->xmat + 9 * body, .radius = sqrt((c[0] + c[1] + c[2]) / (2 * c[9]))};
  scale3(strike.normal, contact->frame, sign);
  mju_mulMatTVec3(strike.velocity, contact->frame, impact->velocity);
  scale3(strike.velocity, strike.velocity, sign);
  subtract3(strike.arm, contact->pos, d->subtree_com + 3 * body);
  if (m->body_dofnum[other]) subtract3(strike.other_arm, contact->pos, d->xipos + 3 * other);
  multiply3(strike.spin, strike.orientation, d->qvel + m->body_dofadr[body] + 3);

  mjtNum change[3], turn[3], swept[3];
  clash_change(w->laws + pair, w->weights + w->nets[pair].own, &strike, change, turn);
  cross3(swept, turn, strike.arm);
  add3(change, swept);

  mjtNum inertia[9] = {c[0], c[3], c[4], c[3], c[1], c[5], c[4], c[5], c[2]}, inverse_mass[9], world[3];
  mju_cholFactor(inertia, 3, 1e-300);
  for (int k = 0; k < 3; k++) {
    mjtNum push[3] = {k == 0, k == 1, k == 2}, moment[3];
    cross3(moment, strike.arm, push);
    mju_cholSolve(turn, inertia, moment, 3);
    cross3(inverse_mass + 3 * k, turn, strike.arm);
    inverse_mass[4 * k] += 1 / c[9];
  }
  mju_cholFactor(inverse_mass, 3, 1e-300);
  mju_cholSolve(world, inverse_mass, change, 3);
  multiply3(impulse, contact->frame, world);
  scale3(impulse, impulse, sign);
}

void contact_law(const Law* law, const mjtNum* base, const Impact* impact, mjtNum impulse[4]) {
  compliant_impulse(law, impact->velocity, impact->inverse_mass, impact->friction, impulse);
  impulse[3] = 0;
  if (base && law->learned > 0) add_base_law(law, base, impact, impulse);
}

// The impulse in the contact frame, then that about the normal.
void ask_law(const World* w, int pair, const mjContact* contact, const Impact* impact, mjtNum impulse[4]) {
  const Nets* nets = w->nets + pair;
  impulse[3] = 0;
  if (w->laws[pair].clash_dampratio > 0 && nets->own >= 0) {
    ask_clash(w, pair, contact, impact, impulse);
  } else {
    contact_law(w->laws + pair, nets->base < 0 ? NULL : w->weights + nets->base, impact, impulse);
  }
}
