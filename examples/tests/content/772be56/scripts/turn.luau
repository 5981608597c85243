-- The rotation by an angle in radians about a unit axis, as a quaternion.
return function(axis, angle)
    local part = axis * math.sin(angle / 2)
    return { part.x, part.y, part.z, math.cos(angle / 2) }
end
