// The part of spaces.hpp that nearly every program needs: spaces, types, queries, schedules, saves and draw lists.
#ifndef SPACES_CORE_HPP
#define SPACES_CORE_HPP

#include "core/batcher.hpp"
#include "core/define.hpp"
#include "core/saves.hpp"
#include "core/schedule.hpp"
#include "core/space.hpp"

#endif
