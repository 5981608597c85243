//! The ways in which a scene file may write a [`Transform`].

use std::f32::consts::FRAC_PI_4;

use glam::{EulerRot, Quat, Vec3, Vec4};
use spaces_ecs::{Value, Written};

use super::transform::Transform;

pub(super) fn transform(written: &mut Written<'_>) -> Result<(), String> {
    if let Some(size) = written.fields.field("scale").and_then(|it| it.to::<f32>().ok()) {
        written.set("scale", [size; 3]);
    }
    let mut turns = Vec::from_iter(turn(written)?);
    for name in ["look_at", "lookAt", "target"] {
        if let Some(target) = vector(written, name)? {
            turns.push(look_at(written, target)?);
        }
    }
    match written.fields.field("rotation").cloned() {
        None => {}
        Some(value) if !turns.is_empty() && value != Value::None => turns.push(Quat::IDENTITY),
        Some(value) => {
            turns.extend(rotation(value, written).map_err(|it| format!("rotation: {it}"))?)
        }
    }
    match turns[..] {
        [] => {}
        [turn] => written.set("rotation", turn.to_array()),
        _ => return Err("the rotation is given in more than one way".into()),
    }
    Ok(())
}

/// The field `rotation`, unless it is a quaternion or makes no sense. Those are left to the type itself.
fn rotation(value: Value, outer: &mut Written<'_>) -> Result<Option<Quat>, String> {
    if value.field("w").is_some() || value.to::<Vec4>().is_ok() {
        match value.to::<Vec4>() {
            Ok(it) if it == Vec4::ZERO => outer.warnings.push(
                "rotation: four zeros are no rotation; for none, write \"0 0 0 1\" or leave it out".into(),
            ),
            Ok(it) if it.w.abs() > 1.5 && it.truncate().is_normalized() => outer.warnings.push(format!(
                "rotation: four numbers are a quaternion; for an axis and an angle, write axis=\"{} {} {}\" angle=\"{}\"",
                it.x, it.y, it.z, it.w
            )),
            _ => {}
        }
        return Ok(None);
    }
    let is_angles = value.fields().iter().all(|(name, _)| ["x", "y", "z"].contains(&&**name));
    if is_angles {
        return Ok(angles(&value).ok().map(euler));
    }
    let mut inner = Written::new(value, &Value::None);
    let turn = turn(&mut inner)?;
    outer.warnings.append(&mut inner.warnings);
    match inner.fields.fields() {
        [] => Ok(turn),
        [(name, _), ..] => Err(format!(
            "no field {name:?}; give x, y and z in degrees, yaw, pitch and roll, or axis and angle"
        )),
    }
}

/// Takes an axis with its angle, or three angles, from among some fields.
fn turn(written: &mut Written<'_>) -> Result<Option<Quat>, String> {
    if let Some(axis) = vector(written, "axis")? {
        let axis = axis.try_normalize().ok_or("axis: it has no direction")?;
        let given = ["angle", "degrees"].into_iter().find_map(|name| written.remove(name));
        let angle = match (given, written.take::<f32>("radians")?) {
            (Some(given), None) => {
                let angle = degrees(&given).map_err(|cause| format!("angle: {cause}"))?;
                let eighths = angle / FRAC_PI_4;
                if (0.9..8.1).contains(&eighths.abs()) && (eighths - eighths.round()).abs() < 0.005
                {
                    let hint = format!(
                        "angle: {angle} is taken as degrees; for radians, write radians=\"{angle}\""
                    );
                    written.warnings.push(hint);
                }
                angle.to_radians()
            }
            (None, Some(radians)) => radians,
            _ => return Err("an axis needs one angle, such as angle=\"90\"".into()),
        };
        return Ok(Some(Quat::from_axis_angle(axis, angle)));
    }
    if let Some(given) = ["euler", "degrees"].into_iter().find_map(|name| written.remove(name)) {
        return angles(&given).map(|angles| Some(euler(angles)));
    }
    let given = ["pitch", "yaw", "roll"].map(|name| written.remove(name));
    if given.iter().all(Option::is_none) {
        return Ok(None);
    }
    let [x, y, z] = given.map(|angle| angle.as_ref().map_or(Ok(0.0), degrees));
    Ok(Some(euler(Vec3::new(x?, y?, z?))))
}

fn look_at(written: &mut Written<'_>, target: Vec3) -> Result<Quat, String> {
    let inherited = written.inherited.field("translation").and_then(|it| it.to().ok());
    let given = written.fields.field("translation");
    let from = given
        .map_or(Ok(inherited.unwrap_or_default()), |it| over(it, inherited.unwrap_or_default()));
    // A translation that cannot be read is reported by itself.
    let Ok(from) = from else { return Ok(Quat::IDENTITY) };
    if from == target {
        return Err("it cannot look at its own position".into());
    }
    let up = vector(written, "up")?.unwrap_or(Vec3::Y);
    Ok(Transform::from_translation(from).looking_at(target, up).rotation)
}

/// Degrees about X, Y and Z. A thing rolls first, then pitches, and then yaws.
fn euler(degrees: Vec3) -> Quat {
    let Vec3 { x, y, z } = degrees.map(f32::to_radians);
    Quat::from_euler(EulerRot::YXZ, y, x, z)
}

fn degrees(value: &Value) -> Result<f32, String> {
    without_unit(value).to().map_err(|error| error.to_string())
}

fn angles(value: &Value) -> Result<Vec3, String> {
    over(&without_unit(value), Vec3::ZERO)
}

/// Elsewhere `90deg` gives radians. Here the number is wanted as it stands.
fn without_unit(value: &Value) -> Value {
    let mut value = value.clone();
    value.visit_mut(|part| {
        if let Value::Text(text) = part {
            *text = text.replace("deg", "").replace('°', "");
        }
    });
    value
}

fn vector(written: &mut Written<'_>, name: &str) -> Result<Option<Vec3>, String> {
    let vector = written.remove(name).map(|value| over(&value, Vec3::ZERO));
    vector.transpose().map_err(|cause| format!("{name}: {cause}"))
}

/// A vector, with `base` for the axes that it leaves out.
fn over(value: &Value, base: Vec3) -> Result<Vec3, String> {
    let mut value = value.clone();
    for (axis, number) in ["x", "y", "z"].into_iter().zip(base.to_array()) {
        if value.field(axis).is_none()
            && let Value::Struct(fields) = &mut value
        {
            fields.push((axis.into(), number.into()));
        }
    }
    value.to().map_err(|error| error.to_string())
}
