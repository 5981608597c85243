// Mistakes that must not compile. Each gives one error, which has the words in the comment beside it.
#include <spaces.hpp>

struct Position { float x; };
struct Other { int *pointer; float y; };

void mistakes(spaces::space_ref space, spaces::schedule &schedule) {
    space.each([](auto &) {});                                      // error: needs a list of types
    space.each<Position>([](Other &) {});                           // error: cannot be called with what the query gives
    space.each([](spaces::changed<Position>) {});                   // error: each("name", function)
    space.view<spaces::added<Position>>();                          // error: use a spaces::query
    space.on_add<Position>([](int) {});                             // error: a hook takes
    space.spawn("text");                                            // error: not a pointer
    schedule.add("count", [n = 0](Position &) mutable { n++; });    // error: cannot be mutable
    spaces::field("pointer", &Other::pointer);                      // error: a pointer cannot be saved
    spaces::define<Position>("P", {spaces::field("y", &Other::y)});  // error: not of the type
}
