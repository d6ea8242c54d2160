FROM gcr.io/oss-fuzz-base/base-builder-rust
COPY . $SRC/project
COPY .clusterfuzzlite/build.sh $SRC/
WORKDIR $SRC/project
