/*
 * Writes the viewer's page: index.html, and the scripts and styles of page/.
 *
 * index.html gets the site's id, a checksum of the data that is already in the folder. By that id a
 * page that was left open notices that the site has been written again. So call this last.
 */
#pragma once

#include "base/folder.h"

bool st_page_write(StFolder *folder, GError **error);
