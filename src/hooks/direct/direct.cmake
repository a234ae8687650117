# They run inside the traced program, so they have neither our core nor a sanitizer.
file(GLOB direct_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.c"
	"${PROJECT_SOURCE_DIR}/src/hooks/ctf/*.c")
list(APPEND direct_sources src/hooks/frames.c src/hooks/jumps.c src/hooks/renames.c)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
	enable_language(ASM)
	list(APPEND direct_sources src/hooks/optimised/trampolines.S src/hooks/optimised/hooks.c
		src/hooks/optimised/load.c src/hooks/optimised/binaries.c src/hooks/optimised/xray.c)
	set_source_files_properties(src/hooks/optimised/hooks.c src/hooks/direct/values.c
		PROPERTIES COMPILE_OPTIONS -mgeneral-regs-only)
endif()
set(direct_flags -O2 -fno-omit-frame-pointer -fasynchronous-unwind-tables -ftls-model=initial-exec
	-U_FORTIFY_SOURCE -fno-tree-vectorize)

# With its own copy of the unwinder, it needs no library but libc.
add_library(direct SHARED ${direct_sources})
target_link_options(direct PRIVATE -static-libgcc "LINKER:-z,now,-z,nodelete,--exclude-libs,ALL")
target_link_libraries(direct PRIVATE ${CMAKE_DL_LIBS})

# For programs that are linked with -static.
add_library(direct_static STATIC ${direct_sources})
target_compile_definitions(direct_static PRIVATE ST_STATIC)

foreach(target direct direct_static)
	target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/src")
	target_compile_options(${target} PRIVATE ${direct_flags})
	set_target_properties(${target} PROPERTIES OUTPUT_NAME bt2-stacktrace-direct
		LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
		ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
	install(TARGETS ${target} DESTINATION "${CMAKE_INSTALL_LIBDIR}")
endforeach()
