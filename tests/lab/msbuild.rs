//! The NuGet package and the targets, in real MSBuild.

use crate::common::{POSTLINK, Sandbox, in_repository, pe};

const PROJECTS: [&str; 4] = ["alpha", "atlas", "delta", "zeta"];

fn solution(folder: &str) -> Sandbox {
    let lab = Sandbox::new();
    for name in PROJECTS {
        lab.copy(in_repository("tests/lab/sources/native.proj"), format!("{folder}/{name}/native.proj"));
        lab.copy(in_repository("examples/demo/src/codec.c"), format!("{folder}/{name}/codec.c"));
    }
    lab.copy(in_repository("tests/lab/sources/toolset.props"), format!("{folder}/toolset.props"));
    let all = r#"<Project><ItemGroup><P Include="*/native.proj" /></ItemGroup>
        <Target Name="Build"><MSBuild Projects="@(P)" BuildInParallel="true" /></Target></Project>"#;
    lab.write(format!("{folder}/all.proj"), all);
    lab
}

#[test]
fn the_package_is_restored_and_four_projects_build_in_parallel() {
    let lab = solution("my app");
    lab.copy(in_repository("packaging"), "packaging");
    lab.copy(in_repository("templates"), "templates");
    lab.write("packaging/NOTICES.txt", "licences");
    lab.write(
        "nuget.config",
        r#"<configuration><packageSources><clear /><add key="here" value="feed" /></packageSources></configuration>"#,
    );
    let reference = r#"<ItemGroup><PackageDownload Include="postlink" Version="[1.2.3]" /></ItemGroup></Project>"#;
    lab.write("restore/restore.csproj", lab.text("packaging/postlink.csproj").replace("</Project>", reference));
    lab.shell(&format!(
        "mkdir feed; strip '{POSTLINK}' -o postlink
         dotnet pack packaging -o feed -p:Version=1.2.3 -p:Program=$PWD/postlink
         dotnet restore restore --packages packages"
    ));
    assert_eq!(lab.text("packages/postlink/1.2.3/NOTICES.txt"), "licences");
    lab.write("my app/postlink.toml", "");
    let build = || {
        lab.try_shell(
            "dotnet msbuild 'my app/all.proj' -m -tl:off -v:n -p:Hook=$PWD/packages/postlink/1.2.3/build/native/postlink.targets \
             -p:PostlinkRebase=true -p:PostlinkStrict=true '-p:PostlinkStore=the $tore' \"-p:PostlinkRelease=1.0 &'x'\"",
        )
    };

    assert_eq!(build().exits(0).out.matches("Archived 1 module").count(), 4);
    lab.run("check 'my app' --config 'my app/postlink.toml' --archived --store 'my app/the $tore'").exits(0);
    let builds = lab.json("store list --store 'my app/the $tore'").list("builds");
    assert!(builds.len() == 4 && builds[0]["releases"][0] == "1.0 &'x'", "{builds:?}");
    assert_eq!(pe::get(&lab.read("my app/zeta/Release/signed/zeta.dll"), pe::BASE), 0x6800_0000);
    assert!(
        lab.text("my app/zeta/Release/zeta.dll.postlink.settings").contains("packages/postlink/1.2.3/tools/postlink")
    );

    assert_eq!(build().exits(0).never_says("Checked").out.matches("Skipping target \"Postlink\"").count(), 4);

    let choice = "<Link><OptimizeReferences>false</OptimizeReferences></Link>";
    lab.write(
        "my app/delta/choices.props",
        format!("<Project><ItemDefinitionGroup>{choice}</ItemDefinitionGroup></Project>"),
    );
    lab.remove("my app/delta/Release");
    for _ in 0..2 {
        build().exits(1).says("delta.dll : error PL1003: unreferenced code was kept");
    }
}

#[test]
fn debug_builds_are_only_checked_and_rebasing_needs_a_shared_folder() {
    let lab = solution(".");
    let build = |options: &str| {
        let hook = "-p:Hook=$REPOSITORY/templates/postlink.targets";
        lab.try_shell(&format!("dotnet msbuild zeta/native.proj -tl:off -v:n {hook} -p:PostlinkRebase=true {options}"))
    };
    build("").exits(1).says("error PL9003");
    build("-p:Configuration=Debug").exits(0).says("Checked 1 module").never_says("Archived");
    build("-p:SolutionDir=$PWD/").exits(0).says("Rebased 1 DLL");
    assert!(lab.path("bases.txt").exists() && lab.path(".postlink/store").exists());
    build("-p:Configuration=Debug -p:SolutionDir=$PWD/ -p:PostlinkDebug=true").exits(0).says("Archived 1 module");
}

#[test]
fn a_projects_own_choices_hold_whether_the_props_come_early_or_late() {
    for early in ["", "-p:EarlyHook=$REPOSITORY/templates/postlink.props"] {
        let lab = solution(".");
        let choices = "<Link><GenerateMapFile>false</GenerateMapFile><OutputFile>Release/other.dll</OutputFile></Link>";
        let group = format!("<ItemDefinitionGroup>{choices}</ItemDefinitionGroup><Target ");
        lab.write("zeta/native.proj", lab.text("zeta/native.proj").replacen("<Target ", &group, 1));
        let ran = lab
            .shell(&format!("dotnet msbuild all.proj -tl:off -p:Hook=$REPOSITORY/templates/postlink.targets {early}"));
        ran.says("other.dll : warning PL1001").never_says("alpha.dll :");
        assert!(lab.text("alpha/Release/alpha.map").contains("Exports"));
    }
}
