// C++ types of every kind as components. Usage: test_components [write|read FILE]. With `write`, it writes a save for
// `examples/matching_containers.rs`. With `read`, it checks the save that that program has written back.
#include <deque>
#include <map>
#include <mutex>
#include <random>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "check.hpp"

using spaces::entity;
using spaces::field;

namespace {

struct Item {
    std::string name;
    std::optional<entity> maker;
    bool operator==(const Item &other) const { return name == other.name && maker == other.maker; }
};

struct Chest {
    std::string label = "a default that is too long for a string's own bytes";
    std::vector<Item> items;
    std::optional<Item> best;
    std::array<std::array<int16_t, 2>, 3> grid{};
    std::array<std::vector<entity>, 2> guards;
    std::deque<std::vector<bool>> locks;
    std::map<std::string, entity> keys;
    std::unordered_map<uint32_t, double> prices;
    std::set<int32_t> floors;
    std::unordered_set<std::string> tags;
    std::pair<uint8_t, std::string> owner;
    std::tuple<bool, entity, float> trap{};

    auto all() const { return std::tie(label, items, best, grid, guards, locks, keys, prices, floors, tags, owner, trap); }
    // Visits each handle.
    template <class Visit> void handles(Visit visit) {
        for (Item &item : items) if (item.maker) visit(*item.maker);
        if (best && best->maker) visit(*best->maker);
        for (auto &shift : guards) for (entity &guard : shift) visit(guard);
        for (auto &key : keys) visit(key.second);
        visit(std::get<entity>(trap));
    }
};

std::mt19937 random_bits(11);
unsigned below(unsigned limit) { return unsigned(random_bits() % limit); }

Chest random_chest(const std::vector<entity> &people) {
    const auto word = [] { return std::string(below(40), char('a' + below(26))) + (below(4) ? "" : std::string("\0é", 3)); };
    const auto someone = [&] { return people[below(unsigned(people.size()))]; };
    const auto item = [&] { return Item{word(), below(2) ? std::optional(someone()) : std::nullopt}; };
    Chest chest;
    chest.label = word();
    if (below(2)) chest.best = item();
    chest.owner = {uint8_t(below(256)), word()};
    chest.trap = {below(2), someone(), float(below(9))};
    for (unsigned left = below(6); left > 0; left--) {
        chest.items.push_back(item());
        chest.grid[below(3)][below(2)] = int16_t(below(99));
        chest.guards[below(2)].push_back(someone());
        chest.locks.emplace_back(below(70), below(2)).push_back(true);
        chest.keys[word()] = someone();
        chest.prices[below(1000)] = below(50) / 4.0;
        chest.floors.insert(int(below(20)) - 10);
        chest.tags.insert(word());
    }
    return chest;
}

// A chest with its handles replaced by those of the same paths in another space, or by none if there is no such path.
Chest translated(Chest chest, const std::map<entity, std::string> &paths, spaces::space_ref to) {
    chest.handles([&](entity &handle) {
        if (sp_find(to, paths.at(handle).c_str(), &handle) != SP_OK) handle = {};
    });
    return chest;
}

void containers_go_everywhere() {
    for (int round = 0; round < 40; round++) {
        spaces::space vault("vault"), cart("cart");
        const entity root = vault.spawn();
        vault.set_name(root, "chest");
        std::vector<entity> people;
        std::map<entity, std::string> paths;
        for (const char *name : {"ann", "bob", "cid", "dot"}) {
            people.push_back(vault.spawn());
            if (below(3)) vault.set_parent(people.back(), root);
            vault.set_name(people.back(), name);
            paths[people.back()] = vault.path(people.back());
        }
        const Chest chest = random_chest(people);
        vault.insert(root, chest);
        const uint64_t sum = vault.checksum();

        const spaces::space fork = vault.fork();
        Chest &changed = vault.get_mut<Chest>(root);
        switch (round % 5) {
        case 0: changed.label += 'x'; break;
        case 1: changed.items.emplace_back(); break;
        case 2: changed.locks.emplace_back(); break;
        case 3: changed.prices[1000] = 0; break;
        default: changed.tags.insert("new");
        }
        CHECK(vault.checksum() != sum && fork.checksum() == sum && fork.get<Chest>(root).all() == chest.all());
        vault.restore(fork);
        vault.get_mut<Chest>(root).tags.rehash(97), vault.get_mut<Chest>(root).prices.rehash(97);
        CHECK(vault.checksum() == sum);

        const spaces::space loaded = std::move(spaces::load(spaces::save(vault)).at(0));
        CHECK(loaded.checksum() == sum && loaded.get<Chest>(loaded.find("/chest")).all() == translated(chest, paths, loaded).all());
        const entity moved = vault.transfer(root, cart);
        CHECK(cart.get<Chest>(moved).all() == translated(chest, paths, cart).all());
    }
}

struct Targets { std::vector<entity> all; };

void a_relation_forgets_the_dead() {
    spaces::define<Targets>("Targets", {field(&Targets::all)}, spaces::relation);
    spaces::space range("range");
    const entity first = range.spawn(), second = range.spawn(), archer = range.spawn(Targets{{first, second}});
    CHECK(range.sources<Targets>(second) == std::vector<entity>{archer});
    range.despawn(first);
    CHECK(range.get<Targets>(archer).all == std::vector<entity>{second});
    range.despawn(second);
    CHECK(!range.has<Targets>(archer));
}

struct Brain { std::unique_ptr<Item> thought; };
// std::is_copy_constructible is true for this type, but copying it would not compile.
struct Herd { int size; std::optional<int> age; struct { std::vector<std::unique_ptr<int>> cows; } barn; };
struct Tree { std::string name; std::vector<Tree> branches; std::optional<int> age; };
struct Guarded { std::mutex mutex; int count; explicit Guarded(int first) : count(first) {} };
static_assert(!spaces::is_copyable<Herd> && !spaces::is_copyable<Brain> && spaces::is_copyable<Tree> && spaces::is_copyable<Chest>);

struct alignas(128) Anchored {
    static inline int living = 0, copies_left = 1000;
    const Anchored *self = this;
    Anchored() { living++; }
    Anchored(const Anchored &) {
        if (copies_left-- == 0) throw Curse{9};
        living++;
    }
    ~Anchored() { CHECK(self == this), living--; }
};

void types_that_own_things() {
    spaces::define<Brain>("Brain", {field("thought", &Brain::thought)});
    spaces::space farm("farm"), town("town");
    const entity farmer = farm.spawn();
    farm.insert(farmer, Brain{std::make_unique<Item>(Item{"hay", farmer})});
    THROWS(SP_INVALID, "Brain cannot be copied", farm.fork());
    CHECK(spaces::load(spaces::save(farm)).at(0).checksum() == farm.checksum());
    const entity moved = farm.transfer(farmer, town);
    CHECK(town.get<Brain>(moved).thought->maker == moved);
    THROWS(SP_DEAD, "dead", farm.insert(farmer, Brain{std::make_unique<Item>()}));

    const entity cowherd = farm.spawn(Herd{}, Tree{"oak", {Tree{}}, 3});
    farm.emplace<Guarded>(cowherd, 4);
    farm.each([](Herd &herd, Guarded &guarded) { herd.barn.cows.emplace_back(new int(guarded.count)); });
    CHECK(*farm.get<Herd>(cowherd).barn.cows.at(0) == 4);
    farm.remove<Guarded>(cowherd);
    THROWS(SP_INVALID, "Herd cannot be copied", farm.fork());
    farm.remove<Herd>(cowherd);
    CHECK(farm.fork().get<Tree>(cowherd).branches.size() == 1);
    THROWS(SP_INVALID, "Tree cannot be serialised: define it with its fields", farm.checksum());
    THROWS(SP_BAD_SAVE, "Tree cannot be saved: define it with its fields", spaces::save(farm));
    THROWS(SP_INVALID, "used before it was defined", spaces::define<Tree>("Tree"));

    {
        spaces::space harbour("harbour");
        for (int i = 0; i < 100; i++) harbour.insert(harbour.spawn(Anchored{}), i);
        harbour.fork().each([](const Anchored &one) { CHECK(one.self == &one && uintptr_t(&one) % 128 == 0); });
        Anchored::copies_left = 50;
        CHECK(curse_of([&] { harbour.fork(); }) == 9 && Anchored::living == 100);
    }
    CHECK(Anchored::living == 0);

    // A type that is defined again under another name is spawned as the new type.
    struct Renamed { int value; };
    for (const char *name : {"Before", "After"}) {
        spaces::define<Renamed>(name);
        CHECK(farm.has<Renamed>(farm.spawn(Renamed{1})));
    }

    // Types of one name are still different types.
    { struct Local { int value; }; farm.insert(cowherd, Local{1}); }
    { struct Local { int value; }; CHECK(!farm.has<Local>(cowherd)); }
}

struct Named { char cell[4][4]; };
struct Mortal { int32_t health; };
struct Knight : Named, Mortal { alignas(16) int8_t rank; int8_t mood; };
struct Cached { int32_t value; void *cache; uint8_t flags : 3; };
struct Inner { int value; };
struct Outer { std::vector<Inner> all; };
struct ByHandle { std::map<entity, int> scores; };

void every_member_is_accounted_for() {
    THROWS(SP_INVALID, "in no field", spaces::define<Knight>("Knight", {field("cell", &Knight::cell), field("rank", &Knight::rank), field("mood", &Knight::mood)}));
#if defined(__GNUC__) && !defined(__clang__)
    THROWS(SP_INVALID, "byte 33", spaces::define<Knight>("Knight", {field("cell", &Knight::cell), field("health", &Knight::health), field("rank", &Knight::rank)}));
    spaces::define<Knight>("Knight", {field("cell", &Knight::cell), field("health", &Knight::health), field("rank", &Knight::rank), spaces::skip(&Knight::mood)});
    THROWS(SP_INVALID, "in no field", spaces::define<Cached>("Cached", {field("value", &Cached::value), spaces::skip(&Cached::cache)}));
#endif
    THROWS(SP_INVALID, "in no field", spaces::define<Item>("Half", {field("name", &Item::name)}));
    THROWS(SP_INVALID, "Inner has not been defined", spaces::define<Outer>("Outer", {field("all", &Outer::all)}));
    THROWS(SP_INVALID, "cannot hold an entity", spaces::define<ByHandle>("ByHandle", {field("scores", &ByHandle::scores)}));
    spaces::define<Knight>("Knight", {field("cell", &Knight::cell), field("health", &Knight::health), field("rank", &Knight::rank), spaces::skip_rest()});
    spaces::define<Cached>("Cached", {field("value", &Cached::value), spaces::skip_rest()});

    spaces::space castle("castle");
    Knight knight{};
    knight.cell[2][1] = 'x', knight.health = 70, knight.mood = 5;
    castle.spawn(knight, Cached{3, &knight, 1});
    int found = 0;
    spaces::load(spaces::save(castle)).at(0).each([&](const Knight &loaded, const Cached &cached) {
        found += loaded.cell[2][1] == 'x' && loaded.health == 70 && loaded.mood == 0 && cached.value == 3 && !cached.cache;
    });
    CHECK(found == 1);
}

void exchange_with_rust(bool writes, const char *path) {
    spaces::space vault = writes ? spaces::space("vault") : std::move(spaces::load_file(path).at(0));
    if (writes) {
        const std::vector<entity> people{vault.spawn(), vault.spawn()};
        for (int i = 0; i < 30; i++) vault.spawn(random_chest(people));
        spaces::save_file(vault, path);
    } else {
        int found = 0;
        vault.each([&](entity own, const Chest &chest) { found += chest.items.back() == Item{"from Rust", own} && chest.tags.count("seen"); });
        CHECK(found == 30);
    }
    printf("%llu\n", static_cast<unsigned long long>(vault.checksum()));
}

}  // namespace

int main(int argc, char **argv) {
    spaces::define<Item>("Item", {field("name", &Item::name), field("maker", &Item::maker)});
    spaces::define<Chest>("Chest", {field("label", &Chest::label), field("items", &Chest::items), field("best", &Chest::best),
                                    field("grid", &Chest::grid), field("guards", &Chest::guards), field("locks", &Chest::locks),
                                    field("keys", &Chest::keys), field("prices", &Chest::prices), field("floors", &Chest::floors),
                                    field("tags", &Chest::tags), field("owner", &Chest::owner), field("trap", &Chest::trap)});
    if (argc == 3) {
        exchange_with_rust(!strcmp(argv[1], "write"), argv[2]);
        return 0;
    }
    containers_go_everywhere();
    a_relation_forgets_the_dead();
    types_that_own_things();
    every_member_is_accounted_for();
}
