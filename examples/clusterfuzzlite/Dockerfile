FROM gcr.io/oss-fuzz-base/base-builder-rust
COPY . $SRC/project
COPY .clusterfuzzlite/build.sh $SRC/
WORKDIR $SRC/project
# This image has no Node. The script installs the one that the runner's image has.
RUN if [ -f package.json ]; then install_javascript.sh; fi
