/* Finding the sections of an ELF file by name. What is returned lasts as long as the Elf. */
#pragma once

#include <gelf.h>

#include "base/bytes.h"

/* Fills in `header`, and returns the section's name: "" if either cannot be read. */
const char *st_section_describe(Elf *elf, Elf_Scn *section, GElf_Shdr *header);
/* Fills in `header`, and returns the first section of that name; or NULL. */
Elf_Scn *st_section_find(Elf *elf, const char *name, GElf_Shdr *header);
/* The content of the section of that name, uncompressed. It is empty if there is none. */
StBytes st_section_bytes(Elf *elf, const char *name);
/* Whether a section of that name holds the stubs through which other binaries are called. */
bool st_section_is_plt(const char *name);
