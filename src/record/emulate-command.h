/* The QEMU command line of `record --emulate`: the user's own, or one made for a program. */
#pragma once

#include "record/capture.h"

typedef struct {
	GPtrArray *argv; /* Strings that it owns, with no NULL at the end. The emulator is first. */
	bool is_system;
	bool is_named; /* The command line is the user's own. */
} StEmulator;

/* Chooses the emulator, and fails with what to install if it is missing. */
bool st_emulator_init(StEmulator *emulator, const StCapture *capture, GError **error);
void st_emulator_clear(StEmulator *emulator);

/* The ELF files for the guest's CPU that a system's command line names. */
GStrv st_emulator_list_elf_files(const StEmulator *emulator);
/*
 * Has QEMU copy the first serial port to a file, without changing where it goes. Returns that
 * file, which is `spare_path` unless the user has one already; or NULL if there is no way.
 */
char *st_emulator_copy_console(StEmulator *emulator, const char *spare_path);

/* Appends ",name=value" to one of QEMU's options. */
void st_emulator_add_property(GString *option, const char *name, const char *value);
/* The command with `-plugin` and its option. Ends with NULL. */
GStrv st_emulator_command(const StEmulator *emulator, const char *plugin_option);
