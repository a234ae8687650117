# The recorders are part of the command alone.
file(GLOB_RECURSE record_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.c")
# A fuzz target needs this one.
set(torn "${CMAKE_CURRENT_LIST_DIR}/lttng/torn.c")
list(REMOVE_ITEM record_sources "${torn}")
target_sources(core PRIVATE "${torn}")
target_sources(cli PRIVATE ${record_sources})
st_locate(LIBRARIES . "${CMAKE_INSTALL_LIBDIR}" "${PROJECT_BINARY_DIR}")
