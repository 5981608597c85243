// Lights and levels of detail in a draw list. It needs the layer `drawing`.
#ifndef SPACES_STAGES_HPP
#define SPACES_STAGES_HPP

#include "core.hpp"

namespace spaces {

/// The component that `set_light` inserts. It has no struct, but can be removed and used in filters.
struct light;
template <> inline constexpr sp_type type_of<light> = SP_TYPE_LIGHT;

inline void set_light(space_ref space, entity target, const sp_light &lamp) { check(sp_set_light(space, target, &lamp)); }

/// A batcher that also has levels of detail, and finds lights.
class stage : public batcher {
public:
    /// Sets a mesh's levels of detail. All the meshes must be declared first. `bounds` is the box around the vertices
    /// of `mesh`.
    void declare_levels(text mesh, sp_box bounds, const std::vector<sp_level> &levels, float dropped_below = 0) {
        check(sp_declare_levels(*this, mesh, bounds, levels.data(), levels.size(), dropped_below));
    }

    /// As `batch`, with the lights that may shine on what is in view.
    sp_stage batch_with_lights(const sp_camera &camera, const space_list &all, const std::vector<sp_affine> &placements = {}) {
        if (!placements.empty() && placements.size() != all.size()) throw error(SP_INVALID, "each space needs one placement");
        return detail::result<sp_stage>(sp_batch_stage, sp_batcher(*this), &camera, all.data(), placements.empty() ? nullptr : placements.data(), all.size());
    }
};

}  // namespace spaces

#endif
