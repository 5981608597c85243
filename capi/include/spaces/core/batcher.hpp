// Turning what a camera sees of some spaces into a draw list.
#ifndef SPACES_CORE_BATCHER_HPP
#define SPACES_CORE_BATCHER_HPP

#include "space.hpp"

namespace spaces {

/// Culls spaces and sorts what is visible into a draw list. Keep one for each view.
class batcher {
public:
    batcher() { check(sp_batcher_create(&own_.handle)); }
    operator sp_batcher() const { return own_.handle; }

    /// Declares a mesh by name, with the number that draws will use to refer to it.
    void declare_mesh(text name, uint32_t number) { check(sp_declare_mesh(own_.handle, name, number)); }
    /// The same for a material. Translucent ones are drawn last.
    void declare_material(text name, uint32_t number, bool translucent = false) {
        check(sp_declare_material(own_.handle, name, number, translucent));
    }

    /// The draw list for a camera, which is valid until the next call. `placements` is empty, or has each space's
    /// placement in the world.
    sp_draw_list batch(const sp_camera &camera, const space_list &all, const std::vector<sp_affine> &placements = {}) {
        if (!placements.empty() && placements.size() != all.size()) throw error(SP_INVALID, "each space needs one placement");
        const sp_affine *first = placements.empty() ? nullptr : placements.data();
        return detail::result<sp_draw_list>(sp_batch, own_.handle, &camera, all.data(), first, all.size());
    }

private:
    detail::owner<sp_batcher, sp_batcher_destroy> own_;
};

}  // namespace spaces

#endif
