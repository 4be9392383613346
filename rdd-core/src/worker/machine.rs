//! How much memory this process may use.

use std::fs;
use std::path::Path;

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// Half of the machine's memory or, if it is less, of the container's.
pub fn default_memory() -> u64 {
    /// For a system that does not tell.
    const ASSUMED: u64 = 2 << 30;
    let ram = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let machine = System::new_with_specifics(ram).ok().map(|system| system.total_memory());
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = machine.into_iter().chain(cgroup_limit(&groups, Path::new("/sys/fs/cgroup")));
    limits.filter(|&bytes| bytes > 0).min().unwrap_or(ASSUMED) / 2
}

/// The lowest limit of the process's control group and of those above it, in version 1 or 2.
fn cgroup_limit(groups: &str, root: &Path) -> Option<u64> {
    let files = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, names): (_, &[_]) = match controllers {
            "" => (root.to_owned(), &["memory.max", "memory.high"]),
            _ if controllers.split(',').any(|it| it == "memory") => {
                (root.join("memory"), &["memory.limit_in_bytes"])
            }
            _ => return None,
        };
        let folders =
            Path::new(group.trim_start_matches('/')).ancestors().map(move |it| root.join(it));
        Some(folders.flat_map(move |folder| names.iter().map(move |name| folder.join(name))))
    });
    files.flatten().filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_of_a_group_and_its_parents_counts() {
        let root = tempfile::tempdir().unwrap();
        let limit = |file: &str, text: &str| {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
            cgroup_limit("4:cpu,memory:/old/job\n1:pids:/x\n0::/slice/job\n", root.path())
        };
        assert_eq!(limit("slice/job/memory.max", "max\n"), None);
        assert_eq!(limit("slice/job/memory.high", "900\n"), Some(900));
        assert_eq!(limit("slice/memory.max", "800\n"), Some(800));
        assert_eq!(limit("slice/other/memory.max", "1\n"), Some(800));
        assert_eq!(limit("memory.high", "700\n"), Some(700));
        assert_eq!(limit("memory/old/memory.limit_in_bytes", "600\n"), Some(600));
    }
}
