//! Paths as a session wrote them. They are of another machine, so nothing here looks at this one's files.

/// `path` as seen from `directory`, with `/` between its parts and without `.` or `..`.
pub fn resolve(directory: Option<&str>, path: &str) -> String {
    let path = path.replace('\\', "/");
    let whole = match directory.filter(|directory| !directory.is_empty() && !is_absolute(&path)) {
        Some(directory) => format!("{}/{path}", directory.replace('\\', "/")),
        None => path,
    };
    let mut parts: Vec<&str> = Vec::new();
    for part in whole.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match parts.last() {
            Some(last) if part == ".." && *last != ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("{}{}", if whole.starts_with('/') { "/" } else { "" }, parts.join("/"))
}

/// True also for one that starts with a drive, `~` or a variable.
pub fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '~', '$']) || path.get(1..3) == Some(":/")
}

pub fn is_temporary(path: &str) -> bool {
    ["/tmp", "/private/tmp", "/var/tmp", "/var/folders", "/private/var/folders"]
        .iter()
        .any(|folder| is_within(path, folder))
}

/// True if `path` is `folder` or lies in it. Both are as [`resolve`] gives them.
pub fn is_within(path: &str, folder: &str) -> bool {
    match folder.trim_end_matches('/') {
        "" if folder.is_empty() => !is_absolute(path) && !path.starts_with(".."),
        folder => path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
    }
}

pub fn last_part(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_has_one_spelling() {
        assert_eq!(resolve(Some("/srv/shop/"), "./api/../web/"), "/srv/shop/web");
        assert_eq!(resolve(Some("/srv/shop"), "/tmp"), "/tmp");
        assert_eq!(resolve(Some(r"C:\shop"), r"api\a.cs"), "C:/shop/api/a.cs");
        assert_eq!(resolve(None, "../api"), "../api");
        assert!(is_within("/srv/shop/a", "/srv/shop") && !is_within("/srv/shopping", "/srv/shop"));
        assert!(is_within("api", "") && is_within("/a", "/") && !is_within("/tmp", ""));
    }
}
