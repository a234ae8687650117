# The recorders are part of the command alone.
file(GLOB_RECURSE record_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.c")
target_sources(cli PRIVATE ${record_sources})
st_locate(LIBRARIES . "${CMAKE_INSTALL_LIBDIR}" "${PROJECT_BINARY_DIR}")
