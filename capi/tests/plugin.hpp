// What `host.cpp` and `plugin.cpp` share.
#include "check.hpp"

// The host defines it.
struct Score { int points; };
// Neither defines it.
struct Motto { std::string text; };

struct Plugin {
    // Defines the plug-in's types. With a space, it also adds a hook and an entity to that.
    void (*start)(sp_space space, int *drops);
    // Checks that nothing of the host's means anything to the plug-in's own copy of the library.
    void (*refuse)(sp_space space, spaces::entity entity, sp_type type);
};
