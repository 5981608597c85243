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

#include "spaces/core/batcher.hpp"
#include "spaces/core/define.hpp"
#include "spaces/core/saves.hpp"
#include "spaces/core/schedule.hpp"
#include "spaces/core/space.hpp"

#endif
