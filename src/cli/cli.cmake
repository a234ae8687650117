# The command, and the man pages and completion that it writes from its tables.
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.c")
add_executable(cli ${cli_sources})
target_link_libraries(cli PRIVATE core PkgConfig::BABELTRACE)
set_target_properties(cli PROPERTIES OUTPUT_NAME bt2-stacktrace
	INTERPROCEDURAL_OPTIMIZATION "${ST_HAS_LTO}")

# Tells the command where `file` is, from its own directory: once installed, and as built.
function(st_locate name file installed_dir built_dir)
	cmake_path(ABSOLUTE_PATH installed_dir BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
	cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_BINDIR BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}"
		OUTPUT_VARIABLE bin_dir)
	file(RELATIVE_PATH installed "${bin_dir}" "${installed_dir}/${file}")
	file(RELATIVE_PATH built "${PROJECT_BINARY_DIR}" "${built_dir}/${file}")
	target_compile_definitions(cli PRIVATE
		ST_INSTALLED_${name}="${installed}" ST_BUILT_${name}="${built}")
endfunction()
st_locate(PLUGIN babeltrace-plugin-stacktrace.so "${ST_INSTALL_PLUGIN_DIR}" "${ST_PLUGIN_DIR}")

add_custom_command(TARGET cli POST_BUILD VERBATIM
	COMMAND "${CMAKE_COMMAND}" -E rm -rf man
	COMMAND cli generate man man
	COMMAND cli generate completion bt2-stacktrace.bash)
