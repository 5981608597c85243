// The game of the tutorial: two spaces, a rollback and a save. Given a path, it also writes its save there, and the
// game in Rust can play on from that.
#include <cstdio>
#include <string>
#include <vector>

#include <spaces.hpp>

using spaces::entity;
using spaces::space_ref;
using spaces::with;
using Game = std::vector<spaces::space>;

// How many paces from the left edge something is.
struct Position { int32_t x; };
struct Miner { uint32_t health; };
struct Coin {};
struct Trap {};
// Leads to the space of this name.
struct Gate { std::string to; };
// A relation: what is carried dies with its carrier, and goes wherever that goes.
struct CarriedBy { entity carrier; };

// Saves know types and fields by these names. A field without one is that of a tuple struct in Rust.
static void define_types() {
    using spaces::field;
    spaces::define<Position>("Position", {field(&Position::x)});
    spaces::define<Miner>("Miner", {field("health", &Miner::health)});
    spaces::define<Coin>("Coin");
    spaces::define<Trap>("Trap");
    spaces::define<Gate>("Gate", {field(&Gate::to)});
    spaces::define<CarriedBy>("CarriedBy", {field(&CarriedBy::carrier)}, spaces::bound_relation);
}

static void pick_up(space_ref space, entity miner, Position here, with<Miner>) {
    for (auto [coin, there] : space.view<entity, const Position, with<Coin>>()) {
        if (there.x != here.x) continue;
        space.defer_remove<Position>(coin);
        space.defer_insert(coin, CarriedBy{miner});
    }
}

// A trap hurts, and takes a coin.
static void spring_traps(space_ref space, entity victim, Position here, Miner &miner) {
    for (auto [there] : space.view<const Position, with<Trap>>()) {
        if (there.x != here.x) continue;
        miner.health--;
        if (const auto coins = space.sources<CarriedBy>(victim); !coins.empty()) space.defer_despawn(coins[0]);
        return;
    }
}

// A system sees only its own space. To reach another, it posts an entity there.
static void travel(space_ref space, entity miner, Position &here, with<Miner>) {
    for (auto [there, gate] : space.view<const Position, const Gate, spaces::without<Miner>>()) {
        if (there.x != here.x) continue;
        here.x = 0;
        space.post(miner, gate.to);
        return;
    }
}

class Rules {
public:
    Rules() {
        schedule_.add("walk", [this](Position &position, with<Miner>) { position.x += stride_; });
        schedule_.add("pick_up", pick_up).add("spring_traps", spring_traps).add("travel", travel);
    }
    Rules(const Rules &) = delete;

    void play(const Game &game, std::initializer_list<int> strides) {
        for (const int stride : strides) {
            stride_ = stride;
            schedule_.run(game, 1);
        }
    }

private:
    spaces::schedule schedule_;
    // The player's input. It is no part of the game's state, so it is no component.
    int stride_ = 0;
};

static Game new_game() {
    Game game;
    const space_ref meadow = game.emplace_back("meadow");
    meadow.spawn(Miner{3}, Position{0});
    meadow.spawn_batch(Coin{}, std::vector<Position>{{1}, {3}});
    meadow.spawn(Gate{"cave"}, Position{4});

    const space_ref cave = game.emplace_back("cave");
    cave.spawn(Trap{}, Position{2});
    cave.spawn(Coin{}, Position{3});
    cave.on_add<Miner>([](space_ref space, entity, spaces::cause cause) {
        if (cause == spaces::cause::transfer) std::printf("The miner enters the %s.\n", space.name().c_str());
    });
    return game;
}

// Prints the miner's health and coins, and throws unless they are these.
static void look(const Game &game, uint32_t health, size_t coins) {
    for (const space_ref space : game) {
        for (auto [own, miner] : space.view<entity, const Miner>()) {
            const size_t carried = space.sources<CarriedBy>(own).size();
            std::printf("In the %s, with %u health and %zu coins.\n", space.name().c_str(), miner.health, carried);
            if (miner.health == health && carried == coins) return;
        }
    }
    throw std::logic_error("the game has gone another way");
}

int main(int argc, char **argv) try {
    define_types();
    Rules rules;
    const Game game = new_game();
    rules.play(game, {1, 1, 1, 1});
    look(game, 3, 2);

    // Walk into the trap, go back, and jump over it instead.
    Game before;
    for (const space_ref space : game) before.push_back(space.snapshot());
    rules.play(game, {1, 1});
    look(game, 2, 1);
    for (size_t i = 0; i < game.size(); i++) game[i].restore(before[i]);
    rules.play(game, {1});

    if (argc > 1) spaces::save_file(game, argv[1]);
    const Game loaded = spaces::load(spaces::save(game));
    for (const Game *either : {&game, &loaded}) {
        rules.play(*either, {2});
        look(*either, 3, 3);
    }
    for (size_t i = 0; i < game.size(); i++) {
        if (game[i].checksum() != loaded[i].checksum()) throw std::logic_error("the loaded game has gone another way");
    }
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
