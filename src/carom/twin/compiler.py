"""Makes a model independent of compiler settings that one saved file cannot hold.

A file has one compiler element, but attached models and scenes bring their own.
"""

import mujoco

INERTIA_SETTINGS = ("boundmass", "boundinertia", "balanceinertia", "inertiafromgeom", "inertiagrouprange")


def unify_settings(spec: mujoco.MjSpec) -> None:
    """Give every part of `spec` the same settings, writing out what their differences decided."""
    compilers = [spec.compiler, *(element.compiler for element in (*spec.bodies, *spec.geoms))]
    differing = {name for name in (*INERTIA_SETTINGS, "alignfree", "autolimits") if _differ(compilers, name)}
    # A total mass would also undo every mass that calibration fits.
    if differing & set(INERTIA_SETTINGS) or spec.compiler.settotalmass > 0:
        _write_inertias(spec)
        differing |= {*INERTIA_SETTINGS, "settotalmass"}
    if "alignfree" in differing:
        for joint in spec.joints:
            if joint.type == mujoco.mjtJoint.mjJNT_FREE and joint.align == 2:  # "auto"
                joint.align = int(joint.parent.compiler.alignfree)
    fits = {geom.compiler.fitaabb for geom in spec.geoms if _is_fitted(geom)}
    if len(fits) > 1:
        raise ValueError("its parts fit geoms to meshes with different settings of fitaabb")
    neutral = mujoco.MjSpec()
    for compiler in compilers:
        for name in differing:
            setattr(compiler, name, getattr(neutral.compiler, name))
        for fitaabb in fits:
            compiler.fitaabb = fitaabb


def _differ(compilers: list[mujoco.MjsCompiler], name: str) -> bool:
    return len({str(getattr(compiler, name)) for compiler in compilers}) > 1


def _is_fitted(geom: mujoco.MjsGeom) -> bool:
    return bool(geom.meshname) and geom.type not in (mujoco.mjtGeom.mjGEOM_MESH, mujoco.mjtGeom.mjGEOM_SDF)


def _write_inertias(spec: mujoco.MjSpec) -> None:
    # Alignment moves a body's frame, and an inertial is written in the frame before that.
    unaligned = spec.copy()
    for joint in unaligned.joints:
        joint.align = 0
    state_inertias(spec, unaligned.compile())


def state_inertias(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """Give each body of `spec` the inertia that it has in `model`, as an explicit <inertial>."""
    for body in spec.bodies[1:]:
        compiled = model.body(body.name)
        body.explicitinertial = True
        body.fullinertia[0] = float("nan")
        body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
        body.mass, body.inertia = compiled.mass[0], compiled.inertia
        body.ipos, body.iquat = compiled.ipos, compiled.iquat
