/* Fuzzes the parser of wpd.conf. An error must name the file, and accepted settings must compare equal to
 * themselves. */
#include "config/config.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER Buffer text = buffer_copy_of(data, size);
    AUTO_WORDS Words changes = {};
    CLEANUP(settings_free) Settings settings = {};
    AUTO_FREE char *mistake = config_parse("wpd.conf", &text, &(Host){}, &settings);

    if (!mistake)
        config_compare(&settings, &settings, &changes);
    REQUIRE(mistake ? starts_with(mistake, "wpd.conf") : words_are_empty(&changes));
    return 0;
}
