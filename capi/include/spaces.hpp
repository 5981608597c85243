// Spaces for C++17: any type as a component, functions as systems, and exceptions. It is built on spaces.h, whose
// rules hold here too. A failed call throws spaces::error.
//
//     struct Position { float x; };
//     struct Name { std::string text; };
//
//     spaces::space hall("hall");
//     hall.spawn(Position{0}, Name{"bat"});
//     for (auto [at, name] : hall.view<Position, const Name>()) at.x += 1;
#ifndef SPACES_HPP
#define SPACES_HPP

#include "spaces/core.hpp"

// These compile with any build of the library. Some need a layer, which is an optional part of the library that is
// chosen when it is built. Calling a function of a layer that was left out is a linker error.
#include "spaces/animation.hpp"
#include "spaces/collisions.hpp"
#include "spaces/jobs.hpp"
#include "spaces/many.hpp"
#include "spaces/marks.hpp"
#include "spaces/migrations.hpp"
#include "spaces/random.hpp"
#include "spaces/replication.hpp"
#include "spaces/rooms.hpp"
#include "spaces/scenes.hpp"
#include "spaces/search.hpp"
#include "spaces/stages.hpp"
#include "spaces/timing.hpp"

#endif
