// What `host.cpp` and `plugin.cpp` share.
#include "check.hpp"

// Only the host calls `define` for this type before it is used.
struct Score { int points; };
// Neither the host nor the plug-in calls `define` for this type.
struct Motto { std::string text; };

struct Plugin {
    // Defines the plug-in's types. With a space, it also adds a hook and an entity to that.
    void (*start)(sp_space space, int *drops);
    // Checks that the plug-in's own copy of the library rejects the host's handles.
    void (*refuse)(sp_space space, spaces::entity entity, sp_type type);
};
