cmake_minimum_required(VERSION 3.20)
project(bt2-stacktrace VERSION 0.1.0 LANGUAGES C
	DESCRIPTION "Call stacks from traces: a Babeltrace 2 plugin")

include(CheckIPOSupported)
include(GNUInstallDirs)

if(NOT CMAKE_BUILD_TYPE)
	set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Optimised by default" FORCE)
endif()

option(ST_WERROR "Fail on compiler warnings" OFF)
option(ST_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(ST_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(ST_FUZZ "Build the libFuzzer targets (needs clang); implies ST_SANITIZE" OFF)
option(ST_LTO "Optimise across files" ON)
set(ST_PLUGIN_DIR "${PROJECT_SOURCE_DIR}/plugins" CACHE PATH "Where the built plugin goes")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64
	ST_VERSION="${PROJECT_VERSION}" ST_VERSION_MAJOR=${PROJECT_VERSION_MAJOR}
	ST_VERSION_MINOR=${PROJECT_VERSION_MINOR} ST_VERSION_PATCH=${PROJECT_VERSION_PATCH})
# Tables and records leave out the fields that are zero.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-plt
	$<$<BOOL:${ST_WERROR}>:-Werror>)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
	# GCC clears each record and event with `rep stos`, which takes longer than handling it.
	add_compile_options(-mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign)
endif()

if(ST_SANITIZE OR ST_FUZZ)
	set(ST_SANITIZER_FLAGS -fsanitize=address,undefined -fno-sanitize-recover=all
		-fno-omit-frame-pointer $<$<BOOL:${ST_FUZZ}>:-fsanitize=fuzzer-no-link>)
elseif(ST_SANITIZE_THREADS)
	set(ST_SANITIZER_FLAGS -fsanitize=thread)
elseif(ST_LTO AND NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
	check_ipo_supported(RESULT ST_HAS_LTO)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(BABELTRACE REQUIRED IMPORTED_TARGET babeltrace2>=2.0.4)
pkg_check_modules(CORE REQUIRED IMPORTED_TARGET glib-2.0>=2.68 libdw libelf zlib)
find_library(IBERTY iberty REQUIRED)

# Everything that does not touch Babeltrace.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS
	src/base/*.c src/symbols/*.c src/model/*.c src/engine/*.c src/select/*.c
	src/convert/*.c src/read/*.c src/write/*.c)
add_library(core STATIC src/formats.c ${core_sources})
target_include_directories(core PUBLIC src)
target_compile_options(core PUBLIC ${ST_SANITIZER_FLAGS})
target_link_options(core PUBLIC ${ST_SANITIZER_FLAGS})
target_link_libraries(core PUBLIC PkgConfig::CORE ${IBERTY} m)

# The option ST_WITH_<name> is also a macro that is 0 or 1. `package` is pkg-config's, or empty;
# further arguments are libraries that it does not list.
function(st_optional name purpose package)
	option(ST_WITH_${name} "${purpose}" ON)
	target_compile_definitions(core PUBLIC ST_WITH_${name}=$<BOOL:${ST_WITH_${name}}>)
	if(NOT ST_WITH_${name})
		return()
	endif()
	if(package)
		pkg_check_modules(${name} REQUIRED IMPORTED_TARGET ${package})
		list(APPEND libraries PkgConfig::${name})
	endif()
	foreach(library IN LISTS ARGN)
		find_library(${library}_PATH ${library} HINTS ${${name}_LIBRARY_DIRS} REQUIRED)
		list(PREPEND libraries ${${library}_PATH})
	endforeach()
	target_link_libraries(core PUBLIC ${libraries})
endfunction()
st_optional(JANSSON "Read JSON: stored reports, and FreeBSD's DTrace output" jansson)
st_optional(LIBIPT "Decode Intel PT" "" ipt)
st_optional(NCURSES "Browse a trace in a terminal" ncursesw)
st_optional(OPENCSD "Decode Arm CoreSight traces" libopencsd>=1.2 opencsd_c_api)
st_optional(TRACECMD "Read trace-cmd's trace.dat" libtracecmd>=1.3)
st_optional(ZSTD "Read perf.data from `perf record -z`" libzstd)

# A module adds its targets or embedded files in a *.cmake file beside its code.
file(GLOB_RECURSE module_rules CONFIGURE_DEPENDS src/*.cmake)

file(GLOB_RECURSE plugin_sources CONFIGURE_DEPENDS plugins/stacktrace/*.c)
add_library(plugin MODULE ${plugin_sources})
target_include_directories(plugin PRIVATE plugins/stacktrace)
target_link_libraries(plugin PRIVATE core PkgConfig::BABELTRACE)
target_link_options(plugin PRIVATE
	"LINKER:--version-script=${PROJECT_SOURCE_DIR}/plugins/stacktrace/exports.map")
set_target_properties(plugin PROPERTIES PREFIX "" OUTPUT_NAME babeltrace-plugin-stacktrace
	LIBRARY_OUTPUT_DIRECTORY "${ST_PLUGIN_DIR}")
set(ST_INSTALL_PLUGIN_DIR "${CMAKE_INSTALL_LIBDIR}/babeltrace2/plugins")

if(ST_HAS_LTO)
	set_target_properties(core plugin PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()

foreach(rules IN LISTS module_rules)
	include("${rules}")
endforeach()

install(TARGETS plugin LIBRARY DESTINATION "${ST_INSTALL_PLUGIN_DIR}")
install(TARGETS cli)
install(DIRECTORY "${PROJECT_BINARY_DIR}/man/" TYPE MAN)
install(FILES "${PROJECT_BINARY_DIR}/bt2-stacktrace.bash" RENAME bt2-stacktrace
	DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
install(FILES LICENSE RENAME copyright TYPE DOC)
install(FILES README.md TYPE DOC OPTIONAL)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS)

set(ST_SYSTEM_PLUGIN_DIR "${BABELTRACE_LIBDIR}/babeltrace2/plugins" CACHE STRING
	"Where babeltrace2 looks: an install into /usr or /usr/local copies the plugin there")
configure_file(src/cli/system-plugin.cmake.in system-plugin.cmake @ONLY)
install(SCRIPT "${PROJECT_BINARY_DIR}/system-plugin.cmake")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The bt2-stacktrace authors")
set(CPACK_PACKAGE_DESCRIPTION "Rebuilds call stacks from LTTng, perf, uftrace and hardware traces,
and writes them as text, reports, flame graphs and timelines.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "babeltrace2 (>= 2.0.4), lttng-tools (>= 2.13)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS linux-perf)
include(CPack)

add_subdirectory(tests EXCLUDE_FROM_ALL)
