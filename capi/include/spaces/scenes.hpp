// Prefabs and scenes from XML files. It needs the layer `scenes`.
#ifndef SPACES_SCENES_HPP
#define SPACES_SCENES_HPP

#include "core.hpp"

namespace spaces {

/// A folder of scene files.
class content {
public:
    explicit content(text folder) { check(sp_content_open(folder, &own_.handle)); }
    operator sp_content() const { return own_.handle; }

    /// Loads files by their paths in the folder. They may use any type that is defined by now.
    void load(const std::vector<std::string> &files) {
        std::vector<const char *> paths;
        for (const std::string &file : files) paths.push_back(file.c_str());
        check(sp_content_load(own_.handle, paths.data(), paths.size()));
    }
    /// Reloads the files, and returns whether any had changed. If so, `refresh` each space.
    bool reload() { return detail::result<bool>(sp_content_reload, own_.handle); }
    void refresh(space_ref space) const { check(sp_content_refresh(own_.handle, space)); }
    std::string warnings() const { return detail::list<char>(sp_content_warnings, own_.handle).data(); }

    entity spawn(space_ref space, text prefab) const { return detail::result<entity>(sp_spawn_prefab, own_.handle, space, prefab); }
    /// Spawns the entities of a loaded file. Find them by their names, or with a query.
    void spawn_scene(space_ref space, text file) const { detail::result<size_t>(sp_spawn_scene, own_.handle, space, file, nullptr, size_t(0)); }

private:
    detail::owner<sp_content, sp_content_destroy> own_;
};

}  // namespace spaces

#endif
