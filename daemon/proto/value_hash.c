/* Hashes JSON text in one pass. The hashes of an object's members are added up, so their order does not
 * matter. */
#include "proto/value_hash.h"

#include <ctype.h>

#include "base/text.h"

static uint64_t mix(uint64_t hash, uint64_t more) {
    hash = (hash ^ more) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

/* Returns the initial hash for a type of value. The type is mixed into a large constant, because a small seed
 * could be cancelled out by the first character that is mixed in. */
static uint64_t seed(char type) {
    return mix(UINT64_C(0xcbf29ce484222325), (uint64_t)type);
}

/* Advances to the next token and returns its first character. The text is known to be valid, so commas and
 * colons can be skipped like white space. */
static char next_token(const char **at) {
    *at += strspn(*at, " \t\r\n,:");
    return **at;
}

/* Reads an escape whose backslash has been read, and returns the UTF-16 code unit that it stands for. */
static uint32_t read_escape(const char **at) {
    static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
    char letter = *(*at)++, digits[5] = "";
    const char *control = strchr(letters, letter);

    if (letter != 'u')
        return (uint32_t)(control ? controls[control - letters] : letter);
    memcpy(digits, *at, 4);
    *at += 4;
    return (uint32_t)strtoul(digits, nullptr, 16);
}

/* Hashes a string as UTF-16 code units. Escapes are written in those units, so a character has the same hash
 * whether or not it is escaped. */
static uint64_t hash_string(const char **at) {
    uint64_t hash = seed('"');

    for (++*at; **at != '"';) {
        uint32_t code_point = 0;
        *at += utf8_decode(*at, 4, &code_point);
        if (code_point == '\\')
            hash = mix(hash, read_escape(at));
        else if (code_point <= 0xffff)
            hash = mix(hash, code_point);
        else
            hash = mix(mix(hash, 0xd800 + ((code_point - 0x10000) >> 10)), 0xdc00 + (code_point & 0x3ff));
    }
    ++*at;
    return hash;
}

/* Hashes a number as its sign, its digits without leading and trailing zeros, and the power of ten that
 * scales those digits. So 1.50 and 15e-1 have the same hash. */
static uint64_t hash_number(const char **at) {
    uint64_t hash = seed(**at == '-' ? '-' : '+'), exponent = 0, zeros = 0;
    bool in_fraction = false, is_zero = true;

    for (*at += **at == '-'; isdigit((unsigned char)**at) || **at == '.'; ++*at) {
        exponent -= in_fraction;
        in_fraction |= **at == '.';
        zeros += **at == '0' && !is_zero;
        if (**at > '0') {
            hash = mix(mix(hash, TAKE(zeros)), (uint64_t)**at);
            is_zero = false;
        }
    }
    if (tolower((unsigned char)**at) == 'e')
        exponent += (uint64_t)strtoll(*at + 1, (char **)at, 10);
    return is_zero ? seed('0') : mix(hash, exponent + zeros);
}

static uint64_t hash_value(const char **at) {
    char first = next_token(at);
    uint64_t hash = seed(first);

    if (first == '"')
        return hash_string(at);
    if (first == '-' || isdigit((unsigned char)first))
        return hash_number(at);
    if (isalpha((unsigned char)first)) {
        *at += strlen(first == 'f' ? "false" : "true");
        return hash;
    }
    for (++*at; !strchr("]}", next_token(at));) {
        uint64_t element = mix(seed(','), hash_value(at));
        hash = first == '[' ? mix(hash, element) : hash + mix(mix(element, hash_value(at)), ':');
    }
    ++*at;
    return mix(hash, ']');
}

uint64_t json_value_hash(const char *text) {
    return hash_value(&text);
}
