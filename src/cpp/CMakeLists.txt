# libmxnet: the interface of inst/include/mxnet, with the engine hidden inside.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
find_package(nlohmann_json 3 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(mxnet SHARED ${sources})
target_link_libraries(mxnet PRIVATE mxnet_engine nlohmann_json::nlohmann_json)
target_compile_definitions(mxnet PRIVATE MXNET_BUILDING)
target_compile_features(mxnet PUBLIC cxx_std_17)
target_include_directories(mxnet PUBLIC
  "$<BUILD_INTERFACE:${root}/inst/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")

# Libraries that are copied beside it are found first, wherever the folder is moved.
if(APPLE)
  set(own_folder "@loader_path")
else()
  set(own_folder "$ORIGIN")
endif()
set_target_properties(mxnet PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  INSTALL_RPATH "${own_folder}" INSTALL_RPATH_USE_LINK_PATH ON)

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/mxnet")
write_basic_package_version_file(mxnet-config-version.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS mxnet EXPORT mxnet)
install(DIRECTORY "${root}/inst/include/" TYPE INCLUDE)
install(EXPORT mxnet NAMESPACE mxnet:: FILE mxnet-config.cmake DESTINATION "${package}")
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/mxnet-config-version.cmake" DESTINATION "${package}")
