// A game's library, which `host.cpp` loads, unloads and loads again.
#include "plugin.hpp"

static int *drop_count;

struct Spell {
    std::vector<std::string> words;
    ~Spell() { *drop_count += !words.empty(); }
};

static void start(sp_space handle, int *drops) {
    drop_count = drops;
    spaces::define<Spell>("Spell", {spaces::field("words", &Spell::words)});
    if (const spaces::space_ref space = handle; space != spaces::space_ref()) {
        space.each([](Score &score, Motto &motto) { score.points++, motto.text += " and the plug-in's"; });
        space.on_add<Score>([](spaces::space_ref, spaces::entity) { throw Curse{1}; });
        space.get_mut<Spell>(space.spawn(Spell{})).words = {"abra", "cadabra"};
    }
}

static void refuse(sp_space space, spaces::entity entity, sp_type type) {
    spaces::define<Score>("Score", {spaces::field("points", &Score::points)});
    const spaces::space own("own");
    const spaces::entity twin = own.spawn(Score{});
    THROWS(SP_DEAD, "this copy of the library", spaces::space_ref(space).size());
    THROWS(SP_FOREIGN, "belong", own.get<Score>(entity));
    // Type numbers have 14 random bits, so once in 16,384 runs the two copies of the library agree on one.
    if (type != spaces::type_of<Score>) FAILS(SP_DEAD, "this copy of the library", sp_remove(own, twin, type));
}

extern "C" const Plugin plugin{start, refuse};
