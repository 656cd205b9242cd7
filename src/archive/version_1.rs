//! Format version 1 knew one reading of each path, and neither editions nor reader versions.

use foldhash::HashMap;

use crate::model::{Fragment, Origin};

pub fn upgrade(origins: &mut Vec<Origin>, parts: &mut [Vec<Fragment>]) {
    let mut editions = HashMap::default();
    for origin in origins.iter_mut() {
        origin.reader_version = 1;
        origin.edition = origin.stamp.unwrap_or_default().edition();
        editions.insert((origin.via.clone(), origin.path.clone()), origin.edition);
    }
    let mut earlier_readings = HashMap::default();
    for fragment in parts.iter_mut().flatten() {
        let place = (fragment.extras.via.clone(), fragment.origin.clone());
        match editions.get(&place).filter(|_| !fragment.extras.vanished) {
            Some(edition) => fragment.edition = *edition,
            // A session that had left its file came from an earlier edition, of which nothing more is known.
            None => drop(earlier_readings.insert(place, fragment.source.clone())),
        }
    }
    origins.extend(earlier_readings.into_iter().map(|((via, path), source)| Origin {
        path,
        via,
        source: Some(source.to_string().into()),
        reader_version: 1,
        is_past: true,
        ..Origin::default()
    }));
}
