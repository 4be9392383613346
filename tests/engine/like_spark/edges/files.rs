//! The rows about text files and checkpoints.

use std::fs;
use std::io::Write;
use std::path::Path;

use flate2::write::GzEncoder;
use rdd::prelude::*;
use rdd::{Compression, Files, Result, SaveOptions, TextOptions};
use serde_json::{Value, json};

use super::values::{summed, truncation};
use super::{FILES, check_rows, pairs};
use crate::common::{sorted, threads};
use crate::support::trace::Trace;

#[test]
fn files_and_checkpoints() {
    check_rows(|family| FILES.contains(&family), observe);
}

fn observe(family: &str, case: &str, row: &Value) -> Result<Value> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    for (name, text) in row["files"].as_object().into_iter().flatten() {
        let (path, text) = (folder.join(name), text.as_str().unwrap().as_bytes());
        fs::create_dir_all(path.parent().unwrap())?;
        let mut file: Box<dyn Write> = Box::new(fs::File::create(path)?);
        if name.ends_with(".gz") {
            file = Box::new(GzEncoder::new(file, Default::default()));
        }
        file.write_all(text)?;
    }
    let ctx = threads().max_task_attempts(2).build()?;
    match family {
        "textFile" => text_file(&ctx, folder, case, row["given"].as_str().unwrap()),
        "wholeTextFiles" => {
            let name = |url: &str| url.rsplit('/').next().unwrap().to_owned();
            let files = ctx.whole_text_files(folder.join("d"))?.collect()?;
            Ok(files.iter().map(|(url, text)| json!([name(url), text])).collect())
        }
        "saveAsTextFile" => save(&ctx, &folder.join("out"), case),
        _ => checkpoint(&ctx, folder, case),
    }
}

fn text_file(ctx: &Context, folder: &Path, case: &str, given: &str) -> Result<Value> {
    match case {
        "empty-folder" => return Ok(json!(ctx.text_file(folder)?.glom().collect()?)),
        "missing-is-lazy" => return ctx.text_file(folder.join("x")).map(|_| json!("ok")),
        "invalid-utf8" => {
            fs::write(folder.join("f"), b"a\xffb\n\xe6\x95\n")?;
            let lossy = TextOptions::default().lossy(true);
            return Ok(json!(ctx.text_file_with(folder.join("f"), lossy)?.collect()?));
        }
        _ => {}
    }
    let (arguments, action) = given.strip_prefix("textFile(").unwrap().split_once("); ").unwrap();
    let (paths, partitions) = arguments.split_once(", ").unwrap_or((arguments, "2"));
    let files = match paths.split_once(',').filter(|_| case.starts_with("comma")) {
        Some((first, second)) => Files::new(folder.join(first)).and(folder.join(second)),
        None => Files::new(folder.join(paths)),
    };
    let options = TextOptions::default().min_partitions(partitions.parse().unwrap());
    let lines = ctx.text_file_with(files, options)?.collect()?;
    Ok(json!(if action == "glom" { lines } else { sorted(lines) }))
}

fn save(ctx: &Context, out: &Path, case: &str) -> Result<Value> {
    let words = ctx.parallelize(["a", "b\nc"].map(String::from), 3);
    let gzip = SaveOptions::default().compression(Compression::Gzip);
    match case {
        "layout" => words.save_as_text_file(out)?,
        "gzip" => words.save_as_text_file_with(out, gzip)?,
        "pairs" => {
            let pairs = ctx.parallelize([('a', 1)], 1);
            pairs.map(|(key, value)| format!("({key},{value})")).save_as_text_file(out)?;
        }
        "no-partitions" => ctx.empty_rdd::<String>().save_as_text_file(out)?,
        "missing-parents" => words.save_as_text_file(out.join("x/y"))?,
        "existing-folder" => {
            fs::create_dir(out)?;
            return words.save_as_text_file(out).map(|()| json!("ok"));
        }
        "failed-job" => {
            let only_a = |word| if word == "a" { Ok(word) } else { Err("always") };
            words.coalesce(1).try_map(only_a).save_as_text_file(out).unwrap_err();
        }
        "retried-task" => {
            let fails = |n| n == 3 && TaskContext::get().unwrap().attempt() == 0;
            let flaky =
                ctx.range(1..4, 1).try_map(move |n| if fails(n) { Err("once") } else { Ok(n) });
            flaky.save_as_text_file(out)?;
        }
        _ => panic!("saveAsTextFile/{case} is not ported"),
    }
    let entries = fs::read_dir(out).into_iter().flatten().map(Result::unwrap).map(|entry| {
        let name = entry.file_name().into_string().unwrap();
        (name, fs::read_to_string(entry.path()).ok())
    });
    Ok(entries.collect())
}

fn checkpoint(ctx: &Context, folder: &Path, case: &str) -> Result<Value> {
    if case != "no-directory" {
        ctx.set_checkpoint_dir(folder)?;
    }
    let rdd = summed(ctx);
    Ok(match case {
        "no-directory" | "truncates" => truncation(&rdd.checkpoint()?)?,
        "after-action" => {
            rdd.count()?;
            rdd.checkpoint()?.count()?;
            json!(rdd.is_checkpointed())
        }
        "parent-and-child" => {
            let child = rdd.checkpoint()?.map(|pair| pair).checkpoint()?;
            child.count()?;
            json!([rdd.is_checkpointed(), child.is_checkpointed()])
        }
        _ => {
            let trace = Trace::default();
            let traced = trace.of(&pairs(ctx, 2));
            let rdd = if case == "computed-cache-true" { traced.cache() } else { traced };
            rdd.checkpoint()?;
            json!([trace.during(|| rdd.count())?, trace.during(|| rdd.count())?])
        }
    })
}
