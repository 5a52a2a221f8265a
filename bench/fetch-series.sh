# Fetches successive builds of three modules, 1.7 GB in all, into $LAB/series/NAME/1, 2, and so on.
# bench/run.sh reads this after tests/lab/tools.sh.

# series_from_conda NAME PACKAGE STEM VERSION=BUILD...
series_from_conda() {
    local name=$1 package=$2 stem=$3 number=0 release folder
    shift 3
    for release; do
        number=$((number + 1))
        folder=$LAB/series/$name/$number
        [ ! -d "$folder" ] || continue
        conda_install "$folder.package" "$package=$release" win-64
        mkdir -p "$folder.part"
        find "$folder.package" -name "$stem.dll" -exec cp {} "$folder.part" \; -o -name "$stem.pdb" -exec cp {} "$folder.part" \;
        rm -rf "$folder.package"
        mv "$folder.part" "$folder"
    done
}

# series_from_pypi NAME PACKAGE FILE-PATTERN VERSION...
series_from_pypi() {
    local name=$1 package=$2 pattern=$3 number=0 version folder
    shift 3
    for version; do
        number=$((number + 1))
        folder=$LAB/series/$name/$number
        [ ! -d "$folder" ] || continue
        pip download -q --no-deps --only-binary=:all: --python-version 3.11 -d "$folder.package" "$package==$version"
        python -m zipfile -e "$folder.package"/*.whl "$folder.package"
        mkdir -p "$folder.part"
        find "$folder.package" -name "$pattern" -exec mv {} "$folder.part" \;
        rm -rf "$folder.package"
        mv "$folder.part" "$folder"
    done
}

series_from_conda python python python312 \
    3.12.{7=hce54a09_0,8=h3f84c4b_1,9=h3f84c4b_1,12=h30ce641_0,12=h0159041_2,13=h0159041_0,13=hb12b558_1,14=hb12b558_0}_cpython
series_from_conda crypto openssl libcrypto-3-x64 \
    3.5.5=hf411b9b_1 3.5.7=hf411b9b_1 3.6.1=hf411b9b_0 3.6.1=hf411b9b_1 3.6.2=hf411b9b_0 3.6.3=hf411b9b_1 3.6.4=hf411b9b_0
series_from_pypi alpaqa alpaqa-debug '_alpaqa_d.*.debug' 1.0.0a17 1.0.0a18 1.0.0a19
