// An engine that loads `plugin.cpp`, which uses the shared library. The engine exports none of its own symbols. Usage:
// test_host shared|static PLUGIN. The first argument says how this program was linked to Spaces.
#include <dlfcn.h>

#include "plugin.hpp"

int main(int argc, char **argv) {
    CHECK(argc == 3);
    void *library = nullptr;
    const auto load = [&] {
        CHECK((library = dlopen(argv[2], RTLD_NOW)));
        return static_cast<const Plugin *>(dlsym(library, "plugin"));
    };
    const auto unload = [&] { CHECK(dlclose(library) == 0 && !dlopen(argv[2], RTLD_NOW | RTLD_NOLOAD)); };

    spaces::define<Score>("Score", {spaces::field("points", &Score::points)});
    spaces::space space("world");
    const spaces::entity hero = space.spawn(Score{1}, Motto{"the host's"});
    if (!strcmp(argv[1], "static")) {
        load()->refuse(space, hero, spaces::type_of<Score>);
        return 0;
    }

    int drops = 0;
    load()->start(space, &drops);
    CHECK(space.get<Score>(hero).points == 2 && space.get<Motto>(hero).text == "the host's and the plug-in's");
    CHECK(curse_of([&] { space.spawn(Score{}); }) == 1);
    space.remove<Motto>(hero);
    const uint64_t sum = space.checksum();

    unload();
    THROWS(SP_PANIC, "Spell was unloaded", space.fork());
    THROWS(SP_BAD_SAVE, "unloaded", spaces::save(space));
    // A type that both the host and the plug-in have used falls back to the host's functions.
    spaces::space other("other");
    other.spawn(Motto{"a motto that is too long for a string's own bytes"});
    other.fork();

    load()->start({}, &drops);
    CHECK(spaces::load(spaces::save(space)).at(0).checksum() == sum && space.fork().checksum() == sum);
    CHECK(drops == 2);
    // The hook from before the reload is not called.
    space.spawn(Score{});
    space.clear();
    CHECK(drops == 3);
    unload();
}
