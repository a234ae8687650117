# Both gcc's return calls and the trampolines exist for x86-64 only.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
	return()
endif()
enable_language(ASM)

add_library(calls STATIC "${CMAKE_CURRENT_LIST_DIR}/stubs.S")
# A program keeps its mark for shadow stacks only if all of its objects have one.
target_compile_options(calls PRIVATE -fcf-protection -g0)
set_target_properties(calls PROPERTIES OUTPUT_NAME bt2-stacktrace-calls
	ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
install(TARGETS calls ARCHIVE DESTINATION "${CMAKE_INSTALL_LIBDIR}")

# Each copy finds the archive from its own place, so an installation can be moved.
function(st_write_pkg_config directory to_libraries)
	configure_file("${CMAKE_CURRENT_LIST_DIR}/bt2-stacktrace-hooks.pc.in"
		"${directory}/bt2-stacktrace-hooks.pc" @ONLY)
endfunction()
st_write_pkg_config("${PROJECT_BINARY_DIR}" .)
st_write_pkg_config("${PROJECT_BINARY_DIR}/for-install" ..)
install(FILES "${PROJECT_BINARY_DIR}/for-install/bt2-stacktrace-hooks.pc"
	DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
