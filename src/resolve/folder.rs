//! Answers a folder or a zip of reports. It may hold other files too, which are counted and passed over.

use std::path::{Path, PathBuf};

use super::unpack::{self, Allowance, Contents};
use super::{Findings, Input, Request, input};
use crate::files::{self, packed};
use crate::formats::zip::{Entry, Names, Zip};
use crate::model::error::{Error, ErrorKind, InFile, Result};
use crate::module::{Found, files_under};
use crate::store::Store;
use crate::threads;

/// Marks an Office document or a NuGet package. Both are zip files, and neither holds reports.
const DOCUMENT_ENTRY: &str = "[Content_Types].xml";

pub(crate) struct ReportFiles {
    pub paths: Vec<PathBuf>,
    /// Of folders that could not be listed.
    pub errors: Vec<Error>,
}

/// A report that is no file on this machine.
pub(crate) struct NamedReport {
    /// Empty for a pasted text or a request's body.
    pub name: String,
    pub contents: Contents,
}

/// The files in which no address was found.
pub(crate) struct PassedOver {
    pub count: usize,
    pub first: PathBuf,
}

#[derive(Default)]
pub(crate) struct FolderAnswers {
    pub findings: Findings,
    /// Of minidumps that could not be walked, and of files that could not be unpacked.
    pub errors: Vec<Error>,
    pub passed_over: Option<PassedOver>,
}

/// Every file under `folder`, but not those of a store that lies there.
pub(crate) fn report_files(folder: &Path, store: &Store) -> ReportFiles {
    let mut found = Found::default();
    let paths = files_under(folder, &[store.root().to_owned()], &mut found);
    ReportFiles { paths, errors: found.errors }
}

impl FolderAnswers {
    fn passing_over(path: &Path) -> Self {
        Self { passed_over: Some(PassedOver { count: 1, first: path.to_owned() }), ..Self::default() }
    }

    fn failed(error: Error) -> Self {
        Self { errors: vec![error], ..Self::default() }
    }

    fn append(&mut self, mut other: Self) {
        self.findings.append(other.findings);
        self.errors.append(&mut other.errors);
        match (&mut self.passed_over, other.passed_over) {
            (Some(earlier), Some(later)) => earlier.count += later.count,
            (earlier @ None, later) => *earlier = later,
            (Some(_), None) => {}
        }
    }
}

impl From<Result<Findings>> for FolderAnswers {
    fn from(of_one_report: Result<Findings>) -> Self {
        of_one_report.map_or_else(Self::failed, |findings| Self { findings, ..Self::default() })
    }
}

/// Joins the answers in the order of `files`. `answer` is told how many threads it may use itself.
///
/// These are not rayon's threads. Symbols are read with rayon while other reports wait for them, and
/// a rayon thread that took up another report in the midst of that would wait for itself.
fn answer_each<T: Sync>(
    files: &[T],
    threads: usize,
    answer: impl Fn(&T, usize) -> FolderAnswers + Sync,
) -> FolderAnswers {
    let workers = threads.min(files.len()).max(1);
    let mut folder = FolderAnswers::default();
    for answers in threads::map(files, workers, |file| answer(file, threads / workers)) {
        folder.append(answers);
    }
    folder
}

/// Inside a zip the name decides, since the allowance is shared out before anything is unpacked.
fn is_named_like_packed(entry: &Entry) -> bool {
    files::has_any_extension(Path::new(&entry.name), &["zip", "gz"])
}

impl Request {
    pub fn answer_files(&self, paths: &[PathBuf], after_each: impl Fn() + Sync) -> FolderAnswers {
        answer_each(paths, rayon::current_num_threads(), |path, threads| {
            let answers = match input::read_file(path) {
                Ok(contents) => self.answer_file(Input::from_outermost(contents, self.options.encoding), path, threads),
                Err(_) => FolderAnswers::passing_over(path),
            };
            after_each();
            answers
        })
    }

    /// The answers, and whether they are of several files or a zip. One report that cannot be read is an
    /// error; among several it is passed over, as in a folder.
    pub fn answer_named(&self, reports: Vec<NamedReport>) -> (FolderAnswers, bool) {
        let mut is_several = reports.len() > 1;
        let mut all = FolderAnswers::default();
        for NamedReport { name, contents } in reports {
            let shown = Path::new(if name.is_empty() { "report" } else { &name });
            let input = Input::from_sent(contents, shown, self.budget.text_bytes(), self.options.encoding);
            is_several |= matches!(input, Ok(Input::Zip(..)));
            all.append(if is_several {
                self.answer_file(input, shown, 1)
            } else {
                input.in_file(shown).and_then(|input| self.answer_unnamed(&input, shown)).into()
            });
        }
        (all, is_several)
    }

    /// Its files are called `name!path`.
    pub fn answer_zip(&self, bytes: &[u8], allowance: Allowance, name: &Path) -> FolderAnswers {
        self.answer_entries(bytes, allowance, name, rayon::current_num_threads()).unwrap_or_else(FolderAnswers::failed)
    }

    fn answer_file(&self, input: Result<Input>, name: &Path, threads: usize) -> FolderAnswers {
        let answers = match input {
            Ok(Input::Zip(bytes, allowance)) => self.answer_entries(&bytes, allowance, name, threads),
            Ok(input) => self.answer_unnamed(&input, name).map(|mut findings| {
                if findings.answers.is_empty() {
                    return FolderAnswers::passing_over(name);
                }
                findings.name_report(name);
                FolderAnswers { findings, ..FolderAnswers::default() }
            }),
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(FolderAnswers::passing_over(name)),
            Err(error) => Err(Error::in_file(name, error)),
        };
        answers.unwrap_or_else(FolderAnswers::failed)
    }

    fn answer_entries(&self, bytes: &[u8], allowance: Allowance, name: &Path, threads: usize) -> Result<FolderAnswers> {
        let (zip, mut entries) = Zip::open(bytes, Names::Plain, allowance.limit().in_file(name)?).in_file(name)?;
        entries.retain(|entry| !entry.is_link);
        if entries.is_empty() || entries.iter().any(|entry| entry.name == DOCUMENT_ENTRY) {
            return Ok(FolderAnswers::passing_over(name));
        }
        // The order of a walk through its folder.
        entries.sort_by(|a, b| a.name.split('/').cmp(b.name.split('/')));
        let left = allowance.after(entries.iter().map(|entry| entry.size).sum());
        let packed_size = entries.iter().filter(|entry| is_named_like_packed(entry)).map(|entry| entry.size).sum();

        Ok(answer_each(&entries, threads, |entry, threads| {
            let path = packed::path_in(name, &entry.name);
            if input::is_named_like_map(&path) || self.overrun().is_some() {
                return FolderAnswers::passing_over(&path);
            }
            match unpack::unzip(&zip, entry) {
                Ok(contents) if unpack::is_packed(&contents) && !is_named_like_packed(entry) => {
                    FolderAnswers::passing_over(&path)
                }
                Ok(contents) => {
                    let share = left.share(entry.size, packed_size);
                    self.answer_file(Input::from_contents(contents, share, self.options.encoding), &path, threads)
                }
                Err(error) => FolderAnswers::failed(Error::in_file(name, error)),
            }
        }))
    }
}
