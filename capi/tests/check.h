// What the C tests share. A failed check ends the program, and says where it was.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <spaces.h>

static inline void check_at(bool holds, const char *what, int line) {
    if (holds) return;
    fprintf(stderr, "line %d: %s\nthe last message was: %s\n", line, what, sp_error_message());
    exit(EXIT_FAILURE);
}

#define CHECK(...) check_at((__VA_ARGS__), #__VA_ARGS__, __LINE__)
#define OK(call) check_at((call) == SP_OK, #call, __LINE__)
// The call fails with this status, and with a message that has these words.
#define FAILS(status, words, call) check_at((call) == (status) && strstr(sp_error_message(), words), #call, __LINE__)
#define COUNT(array) (sizeof(array) / sizeof(array)[0])
