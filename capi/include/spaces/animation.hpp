// Characters: their skeletons and clips, what they play, and their poses. It needs the layer `drawing`.
#ifndef SPACES_ANIMATION_HPP
#define SPACES_ANIMATION_HPP

#include "core.hpp"

namespace spaces {

/// The components that `set_animator` and `set_socket` insert. They have no struct, but can be removed and used in
/// filters.
struct animator;
struct socket;
template <> inline constexpr sp_type type_of<animator> = SP_TYPE_ANIMATOR;
template <> inline constexpr sp_type type_of<socket> = SP_TYPE_SOCKET;

/// A set of named skeletons and clips.
class animations {
public:
    animations() { check(sp_animations_create(&own_.handle)); }
    operator sp_animations() const { return own_.handle; }

    /// Adds the skeleton and the clips of a glTF file, as "PATH#skeleton" and "PATH#clip:NAME".
    void load(text path) { check(sp_animations_load(*this, path)); }
    void declare_skeleton(text name, const std::vector<sp_joint> &joints) { check(sp_declare_skeleton(*this, name, joints.data(), joints.size())); }
    void declare_clip(text name, const std::vector<sp_channel> &channels, const std::vector<sp_clip_mark> &marks = {}) {
        check(sp_declare_clip(*this, name, channels.data(), channels.size(), marks.data(), marks.size()));
    }
    /// Adds the systems that animate characters to a schedule, with a copy of the skeletons and clips as they are now.
    void add_to(sp_schedule schedule) const { check(sp_schedule_add_animation(schedule, *this)); }
    /// Gives a batcher the skeletons and clips, without which it leaves characters out of its draw list.
    void declare_to(sp_batcher view) const { check(sp_declare_animations(view, *this)); }

    size_t find_joint(text skeleton, text joint) const { return detail::result<size_t>(sp_find_joint, own_.handle, skeleton, joint); }
    /// Where a character's joints are, in its own coordinates.
    std::vector<sp_affine> pose(space_ref space, entity character) const { return detail::list<sp_affine>(sp_get_pose, own_.handle, space, character); }

private:
    detail::owner<sp_animations, sp_animations_destroy> own_;
};

/// An animation layer that loops a clip. Set the result's other members to play it differently.
inline sp_layer layer(const char *clip) { return {sizeof(sp_layer), clip, nullptr, 0, 1, 1, 0, false, false}; }

inline void set_animator(space_ref space, entity target, text skeleton, const char *root_joint = nullptr) {
    check(sp_set_animator(space, target, skeleton, root_joint));
}
inline void set_socket(space_ref space, entity child, text joint, const sp_transform &offset = {}) { check(sp_set_socket(space, child, joint, &offset)); }

inline void play(space_ref space, entity character, const sp_layer &played, float fade = 0) { check(sp_play(space, character, &played, fade)); }
inline void blend(space_ref space, entity character, const sp_layer &played, float fade = 0) { check(sp_blend(space, character, &played, fade)); }
inline void stop(space_ref space, entity character, text clip, float fade = 0) { check(sp_stop(space, character, clip, fade)); }

/// The marks (named moments in a clip, such as footsteps) that characters have passed since the last call with this
/// `reader` name. Recording starts with the first such call.
inline std::vector<sp_clip_event> read_marks(space_ref space, text reader) { return detail::drain<sp_clip_event>(sp_read_marks, space, reader); }
/// As `read_marks`, for the clips that have ended.
inline std::vector<sp_clip_event> read_clip_ends(space_ref space, text reader) { return detail::drain<sp_clip_event>(sp_read_clip_ends, space, reader); }

}  // namespace spaces

#endif
